"""A homography from weighted pairs of points, by least squares.

It has eight terms, as a `Transform` has, and takes (x, y) to (ax + by + c, dx + ey + f) / (gx + hy + 1).
Penalties on stretch and on perspective make the one fit serve for similarities and affine maps too.
"""

import numpy as np

from huesift_kernels.jit import Array, inline, routine
from huesift_kernels.stack import local

#: The size of a system of equations: eight rows of eight coefficients and a right-hand side.
SYSTEM = 72


@inline
def clear(system: Array) -> None:
    for at in range(SYSTEM):
        system[at] = 0


@routine
def add_pair(system: Array, x: float, y: float, u: float, v: float, weight: float) -> None:
    """Add to the normal equations that (x, y) goes to (u, v)."""
    for first, to in ((0, u), (3, v)):
        columns, values = (first, first + 1, first + 2, 6, 7, 8), (x, y, 1.0, -to * x, -to * y, to)
        for row in range(5):
            for column in range(6):
                system[9 * columns[row] + columns[column]] += weight * values[row] * values[column]


@routine
def solve(system: Array, stretch: float, perspective: float, terms: Array) -> None:
    """The best terms, given the weights of the penalties (a - e)² + (b + d)² and g² + h²."""
    rows = local(np.float64, SYSTEM)
    for at in range(SYSTEM):
        rows[at] = system[at]
    for one, other, sign in ((0, 4, -1.0), (1, 3, 1.0)):
        rows[10 * one] += stretch
        rows[10 * other] += stretch
        rows[9 * one + other] += sign * stretch
        rows[9 * other + one] += sign * stretch
    rows[60] += perspective
    rows[70] += perspective
    for pivot in range(8):  # the matrix is positive definite, so no rows need swapping
        for row in range(pivot + 1, 8):
            factor = rows[9 * row + pivot] / rows[10 * pivot]
            for column in range(pivot, 9):
                rows[9 * row + column] -= factor * rows[9 * pivot + column]
    for row in range(7, -1, -1):
        rest = rows[9 * row + 8]
        for column in range(row + 1, 8):
            rest -= rows[9 * row + column] * terms[column]
        terms[row] = rest / rows[10 * row]


@inline
def project(terms: Array, x: float, y: float) -> tuple[float, float, float, float, float, float]:
    """Where a point goes, and then the map's Jacobian there, row by row."""
    scale = 1 / (terms[6] * x + terms[7] * y + 1)
    u, v = (terms[0] * x + terms[1] * y + terms[2]) * scale, (terms[3] * x + terms[4] * y + terms[5]) * scale
    a, b = (terms[0] - terms[6] * u) * scale, (terms[1] - terms[7] * u) * scale
    return u, v, a, b, (terms[3] - terms[6] * v) * scale, (terms[4] - terms[7] * v) * scale

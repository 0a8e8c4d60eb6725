import numpy as np
import pytest

from huesift.copies.transform import IDENTITY, Transform

TERMS = np.array(IDENTITY) + np.random.default_rng(0).uniform(-0.2, 0.2, (20, 8))


def matrix(terms):
    return np.append(terms, 1).reshape(3, 3)


def test_composing_and_inverting_agree_with_matrices():
    for one, two in zip(TERMS, TERMS[::-1], strict=True):
        product, inverse = matrix(one) @ matrix(two), np.linalg.inv(matrix(one))
        assert matrix(Transform(*one).after(Transform(*two))) == pytest.approx(product / product[2, 2])
        assert matrix(Transform(*one).inverse()) == pytest.approx(inverse / inverse[2, 2])


def test_arrays_of_transforms_give_what_single_ones_do():
    many = Transform.from_array(TERMS).inverse().after(Transform.from_array(TERMS[::-1, :6]))
    single = [
        Transform(*a).inverse().after(Transform(*b[:6])) for a, b in zip(TERMS, TERMS[::-1], strict=True)
    ]
    assert many.to_array() == pytest.approx(np.array(single))


def test_the_tangent_touches_at_the_centre():
    for transform in map(Transform._make, TERMS):
        tangent = transform.tangent()
        assert tangent.is_affine
        assert tangent.apply(0.501, 0.499) == pytest.approx(transform.apply(0.501, 0.499), abs=1e-5)
        assert tangent.determinant == pytest.approx(transform.determinant)

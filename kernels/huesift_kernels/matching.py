"""Which keypoints of two images show the same things, and the homography between them.

This is a RANSAC with nothing random in it. A keypoint has a place, a scale and an angle, so one pair of keypoints
gives a whole similarity. The one that most other pairs agree with is refitted to its inliers until it holds still.

Points are measured from the centre of a frame whose area is 1. A pair is `distance << 16 | first << 8 | second`:
how many bits their codes differ in, and their numbers in the two images.
"""

import math

import numpy as np

from huesift_kernels.homography import SYSTEM, add_pair, clear, project, solve
from huesift_kernels.jit import Array, inline, kernel, routine
from huesift_kernels.simd import lowest_bit, popcount
from huesift_kernels.stack import local
from huesift_kernels.votes import KEYPOINTS, within

#: Homographies that two images may have: say, of a shared template and of the photo that it shows.
MODELS = 2
#: Codes this close may propose a homography, and codes this close may support one.
SEED_RADIUS, SUPPORT_RADIUS = 15, 19
#: Pairs that are tried as a similarity, pairs that must agree with one, and similarities that are refitted.
SEEDS, AGREEING, TRIALS = 32, 3, 4
#: Inliers of the least homography that is reported, and of the least one that may have perspective.
INLIERS, PERSPECTIVE_INLIERS = 4, 10
#: Pairs that agree are refitted only if they have this strength.
PROMISING = 1.25
#: Under a seed's similarity, pairs agree within these angles (256 to a turn) and scales (24 to an octave), and
#: within this share of their distance from the seed. That leaves room for stretching and perspective.
TURN_SLACK, ZOOM_SLACK, DRIFT = 22, 13, 0.3
#: Under a homography, an inlier's angle has this cosine with the expected one, and its scale is within this factor.
COSINE, ZOOM = 0.87, 1.45
#: A keypoint's place is off by up to this share of the frame, plus this share of its own scale.
PLACE_ERROR, SCALE_ERROR = 0.008, 0.4
#: Each refit takes the inliers within this many such errors of the last.
REACHES = (3.0, 2.0, 1.3, 1.0)
#: Weights of the penalties on stretch and perspective: one that only steadies a fit, and one that forbids.
FREE, FIXED = 4.0, 1e9
#: Two more terms must lower the squared error by this many times the mean for one inlier.
SIGNIFICANT = 8.0
#: No edit stretches a picture by more than this, or shrinks it by more than this.
STRETCH, SHRINK = 2.5, 12.0
#: At 2, a homography would take a corner of the frame to infinity.
HORIZON = 1.5

_PAIRS = 1024
_FIELDS = 7
_BOTH = 2 * KEYPOINTS
_POINTS = _BOTH * _FIELDS
_X, _Y, _SIGMA, _COS, _SIN, _SCALE, _ANGLE = range(_FIELDS)
_SIGMAS = 2 ** (np.arange(256) / 24 - 10)
_COSINES = np.cos(np.arange(256) * math.tau / 256)


@routine
def _near_pairs(first: Array, second: Array, count: int, flip: int, radius: int, pairs: Array) -> int:
    """List the pairs within `radius`. No keypoint of `first` takes more than its share of the room."""
    found = 0
    for one, code in enumerate(first):
        for at in range(0, count, 16):
            near = within(second, at, count - at, code ^ flip, radius)
            while near and found < (one + 1) * (_PAIRS // KEYPOINTS // 2) + _PAIRS // 2:
                other = at + lowest_bit(near)
                near &= near - 1
                pairs[found] = popcount(second[other] ^ code ^ flip) << 16 | one << 8 | other
                found += 1
    return found


@routine
def _sort(pairs: Array, count: int, into: Array) -> None:
    """Closest codes first."""
    places = local(np.int64, 32)
    for distance in range(32):
        places[distance] = 0
    for pair in pairs[:count]:
        places[(pair >> 16) + 1] += 1
    for distance in range(1, 32):
        places[distance] += places[distance - 1]
    for pair in pairs[:count]:
        into[places[pair >> 16]] = pair
        places[pair >> 16] += 1


@inline
def _claim(pair: int, used: Array) -> bool:
    """Mark a pair's keypoints as used, unless one of them is."""
    one, other = pair >> 8 & 255, KEYPOINTS + (pair & 255)
    if used[one] or used[other]:
        return False
    used[one] = used[other] = 1
    return True


@inline
def _strength(pairs: Array) -> float:
    """A count of pairs, weighted by how close their codes are: 1 at 8 bits, and nothing from 16.

    Unrelated pictures of one subject can have ten inliers, but their codes are far apart.
    """
    eighths = 0
    for pair in pairs:
        eighths += min(max(16 - (pair >> 16), 0), 12)
    return eighths / 8


@inline
def _ends(pair: int) -> tuple[int, int]:
    return (pair >> 8 & 255) * _FIELDS, (KEYPOINTS + (pair & 255)) * _FIELDS


@routine
def _unpack(places: Array, count: int, width: float, mirrored: bool, points: Array) -> None:
    for keypoint in range(count):
        at, scale, angle = keypoint * _FIELDS, places[keypoint, 2], np.int64(places[keypoint, 3])
        angle = (128 - angle) & 255 if mirrored else angle
        points[at + _X] = (places[keypoint, 0] - 127.5) / 256 * (-width if mirrored else width)
        points[at + _Y] = (places[keypoint, 1] - 127.5) / 256 / width
        points[at + _SIGMA], points[at + _SCALE], points[at + _ANGLE] = _SIGMAS[scale], scale, angle
        points[at + _COS], points[at + _SIN] = _COSINES[angle], _COSINES[(angle - 64) & 255]


@inline
def _error(points: Array, one: int, other: int) -> float:
    """How far from its true place a pair may put a point of the first frame."""
    sigma = points[one + _SIGMA]
    return PLACE_ERROR * max(1, sigma / points[other + _SIGMA]) + SCALE_ERROR * sigma  # type: ignore[no-any-return]


@routine
def _agreeing(points: Array, seed: int, pairs: Array, into: Array) -> int:
    """List the pairs that roughly agree with the similarity of one."""
    (p, q), found = _ends(seed), 0
    turn, zoom = int(points[p + _ANGLE] - points[q + _ANGLE]), points[p + _SCALE] - points[q + _SCALE]
    ratio = points[p + _SIGMA] / points[q + _SIGMA]
    cos, sin = ratio * _COSINES[turn & 255], ratio * _COSINES[(turn - 64) & 255]
    for pair in pairs:
        one, other = _ends(pair)
        off = (int(points[one + _ANGLE] - points[other + _ANGLE]) - turn + TURN_SLACK) & 255
        if off <= 2 * TURN_SLACK and abs(points[one + _SCALE] - points[other + _SCALE] - zoom) <= ZOOM_SLACK:
            x, y = points[other + _X] - points[q + _X], points[other + _Y] - points[q + _Y]
            u, v = points[one + _X] - points[p + _X], points[one + _Y] - points[p + _Y]
            miss = (cos * x - sin * y - u) ** 2 + (sin * x + cos * y - v) ** 2
            if miss <= DRIFT**2 * (u * u + v * v) + _error(points, one, other) ** 2:
                into[found] = pair
                found += 1
    return found


@routine
def _consensus(points: Array, pairs: Array, into: Array) -> int:
    """List the most pairs that agree with one of the first few."""
    most, best = 0, 0
    for seed in pairs[:SEEDS]:
        agreeing = _agreeing(points, seed, pairs, into)
        if agreeing > most:
            most, best = agreeing, seed
    return _agreeing(points, best, pairs, into) if most >= AGREEING else 0


@inline
def _miss(points: Array, pair: int, terms: Array) -> float:
    """The square of how many errors a homography puts a pair's points apart."""
    one, other = _ends(pair)
    u, v = project(terms, points[other + _X], points[other + _Y])[:2]
    return ((u - points[one + _X]) ** 2 + (v - points[one + _Y]) ** 2) / _error(points, one, other) ** 2  # type: ignore[no-any-return]


@routine
def _inliers(points: Array, pairs: Array, terms: Array, reach: float, spent: Array, into: Array) -> int:
    """List the pairs whose places, scales and angles fit a homography. Each keypoint is in one at most."""
    used, found = local(np.uint8, _BOTH), 0
    for keypoint in range(_BOTH):
        used[keypoint] = spent[keypoint]
    for pair in pairs:
        if _miss(points, pair, terms) <= reach * reach:
            one, other = _ends(pair)
            a, b, c, d = project(terms, points[other + _X], points[other + _Y])[2:]
            area, squares = a * d - b * c, a * a + b * b + c * c + d * d
            zoom = area * (points[other + _SIGMA] / points[one + _SIGMA]) ** 2
            cos, sin = points[other + _COS], points[other + _SIN]
            x, y = (
                d * cos - c * sin,
                a * sin - b * cos,
            )  # an angle is a gradient's, which turns as a normal does
            along = x * points[one + _COS] + y * points[one + _SIN]
            if (
                ZOOM**-2 <= zoom <= ZOOM**2
                and SHRINK**-2 <= area <= SHRINK**2
                and squares <= area * (STRETCH + 1 / STRETCH)
                and along >= COSINE * math.sqrt(x * x + y * y)
                and _claim(pair, used)
            ):
                into[found] = pair
                found += 1
    return found


@routine
def _equations(points: Array, pairs: Array, system: Array) -> None:
    clear(system)
    for pair in pairs:
        one, other = _ends(pair)
        weight = _error(points, one, other) ** -2
        add_pair(system, points[other + _X], points[other + _Y], points[one + _X], points[one + _Y], weight)


@routine
def _refit(points: Array, pairs: Array, spent: Array, inliers: Array, count: int) -> int:
    """Turn the `count` pairs in `inliers` into the inliers of a homography, and return how many those are."""
    system, terms = local(np.float64, SYSTEM), local(np.float64, 8)
    for reach in REACHES:
        if count < AGREEING:
            return 0
        _equations(points, inliers[:count], system)
        solve(system, FREE, FREE if count >= PERSPECTIVE_INLIERS else FIXED, terms)
        count = _inliers(points, pairs, terms, reach, spent, inliers)
    return count


@routine
def _simplest(points: Array, inliers: Array, width: float, terms: Array) -> None:
    """Fit a similarity, or else an affine map or a homography if that explains the inliers clearly better."""
    system, trial, least = local(np.float64, SYSTEM), local(np.float64, 8), math.inf
    _equations(points, inliers, system)
    for extra in range(3 if len(inliers) >= PERSPECTIVE_INLIERS else 2):
        solve(system, FREE if extra else FIXED, FREE if extra == 2 else FIXED, trial)
        squares = 1e-3
        for pair in inliers:
            squares += _miss(points, pair, trial)
        cost = len(inliers) * math.log(squares) + SIGNIFICANT * extra
        if cost < least and abs(trial[6]) * width + abs(trial[7]) / width < HORIZON:
            least = cost
            for term in range(8):
                terms[term] = trial[term]


@kernel("owners", "warps", "strengths")
def match_keypoints(
    codes: Array,
    places: Array,
    counts: Array,
    widths: Array,
    jobs: Array,
    owners: Array,
    warps: Array,
    strengths: Array,
) -> None:
    """For each job (first image, second image, mask), find up to `MODELS` homographies from the second to the first.

    The mask is that of a mirror, if the second image is to be mirrored, or else 0. `widths` are those of the frames
    at an area of 1. `strengths[job, model]` and `owners[job]` start as zeros. A strength is a count of inliers, less
    for those whose codes are far apart. `owners[job]` has a place for each keypoint of the first image, and then of
    the second, which receives `model + 1` for an inlier.
    """
    points, used = local(np.float64, _POINTS), local(np.uint8, _BOTH)
    listed, pairs = local(np.int64, _PAIRS), local(np.int64, _PAIRS)
    seeds, best = local(np.int64, KEYPOINTS), local(np.int64, KEYPOINTS)
    for job in range(len(jobs)):
        one, other, flip = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        first, second, spent = codes[one, : counts[one]], codes[other], owners[job]
        count = _near_pairs(first, second, counts[other], flip, SEED_RADIUS, listed)
        if count < AGREEING:
            continue
        _sort(listed, count, pairs)
        for keypoint in range(_BOTH):
            used[keypoint] = 0
        left = 0
        for pair in pairs[:count]:
            if _claim(pair, used):
                seeds[left] = pair
                left += 1
        _unpack(places[one], counts[one], widths[one], False, points)
        _unpack(places[other], counts[other], widths[other], flip != 0, points[_POINTS // 2 :])
        model = 0
        for attempt in range(TRIALS):
            most = _consensus(points, seeds[:left], best)
            if _strength(best[:most]) < PROMISING:
                break
            if not attempt:
                count = _near_pairs(first, second, counts[other], flip, SUPPORT_RADIUS, listed)
                _sort(listed, count, pairs)
            for keypoint in range(_BOTH):
                used[keypoint] = 0
            for pair in best[:most]:
                _claim(pair, used)
            inliers = best[: _refit(points, pairs[:count], spent, best, most)]
            if len(inliers) >= INLIERS:
                _simplest(points, inliers, widths[other], warps[job, model])
                for pair in inliers:
                    spent[pair >> 8 & 255] = spent[KEYPOINTS + (pair & 255)] = model + 1
                strengths[job, model] = _strength(inliers)
                model += 1
                if model == MODELS:
                    break
            kept = 0
            for pair in seeds[:left]:
                if not (used[pair >> 8 & 255] or spent[pair >> 8 & 255] or spent[KEYPOINTS + (pair & 255)]):
                    seeds[kept] = pair
                    kept += 1
            left = kept

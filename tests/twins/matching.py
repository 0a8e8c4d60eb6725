"""A plain version of the kernel that matches two images' keypoints. Points and angles are complex numbers."""

from types import SimpleNamespace

import numpy as np

from huesift_kernels import matching as kernel


def points(places, width, mirrored=False):
    x, y, scale, angle = places.T.astype(int)
    angle = 128 - angle if mirrored else angle
    at = (x - 127.5) / 256 * (-width if mirrored else width) + 1j * (y - 127.5) / 256 / width
    return SimpleNamespace(at=at, scale=scale, angle=angle, sigma=2 ** (scale / 24 - 10))


def one_to_one(pairs):
    kept = []
    for pair in pairs:
        if all(pair[1] != each[1] and pair[2] != each[2] for each in kept):
            kept.append(pair)
    return kept


def apart(pairs, others):
    return [pair for pair in pairs if all(pair[1] != each[1] and pair[2] != each[2] for each in others)]


def strength(pairs):
    return sum(np.clip(16 - distance, 0, 12) for distance, _, _ in pairs) / 8


def project(terms, at):
    u, v, w = np.append(terms, 1).reshape(3, 3) @ [at.real, at.imag, 1]
    return (u + 1j * v) / w


class Matcher:
    """A pair is (distance, keypoint of the first image, keypoint of the second)."""

    def __init__(self, first, second):
        self.a, self.b = first, second

    def error(self, i, j):
        a, b = self.a, self.b
        return kernel.PLACE_ERROR * max(1, a.sigma[i] / b.sigma[j]) + kernel.SCALE_ERROR * a.sigma[i]

    def agrees(self, seed, pair):
        (_, p, q), (_, i, j), a, b = seed, pair, self.a, self.b
        turn, reach = a.angle[p] - b.angle[q], a.at[i] - a.at[p]
        miss = a.sigma[p] / b.sigma[q] * np.exp(2j * np.pi * turn / 256) * (b.at[j] - b.at[q]) - reach
        return (
            abs((a.angle[i] - b.angle[j] - turn + 128) % 256 - 128) <= kernel.TURN_SLACK
            and abs(a.scale[i] - b.scale[j] - a.scale[p] + b.scale[q]) <= kernel.ZOOM_SLACK
            and abs(miss) <= np.hypot(kernel.DRIFT * abs(reach), self.error(i, j))
        )

    def fit(self, pairs, stretch, perspective):
        rows = [
            *np.sqrt(stretch) * np.array([[1, 0, 0, 0, -1, 0, 0, 0, 0], [0, 1, 0, 1, 0, 0, 0, 0, 0]]),
            *np.sqrt(perspective) * np.eye(9)[6:8],
        ]
        for _, i, j in pairs:
            x, y, u, v = self.b.at[j].real, self.b.at[j].imag, self.a.at[i].real, self.a.at[i].imag
            both = [[x, y, 1, 0, 0, 0, -u * x, -u * y, u], [0, 0, 0, x, y, 1, -v * x, -v * y, v]]
            rows += list(np.array(both) / self.error(i, j))
        return np.linalg.lstsq(np.array(rows)[:, :8], np.array(rows)[:, 8], rcond=None)[0]

    def miss(self, terms, pair):
        _, i, j = pair
        return abs(project(terms, self.b.at[j]) - self.a.at[i]) / self.error(i, j)

    def fits(self, terms, pair, reach):
        (_, i, j), a, b = pair, self.a, self.b
        steps = np.array([project(terms, b.at[j] + 1e-7 * way) - project(terms, b.at[j]) for way in (1, 1j)])
        jacobian = np.array([steps.real, steps.imag]) / 1e-7
        if self.miss(terms, pair) > reach or np.linalg.det(jacobian) <= 0:
            return False
        zoom, radians = np.sqrt(np.linalg.det(jacobian)), b.angle[j] * np.pi / 128
        normal = np.linalg.solve(jacobian.T, [np.cos(radians), np.sin(radians)])
        return (
            abs(np.log(zoom * b.sigma[j] / a.sigma[i])) <= np.log(kernel.ZOOM)
            and abs(np.log(zoom)) <= np.log(kernel.SHRINK)
            and np.linalg.cond(jacobian) <= kernel.STRETCH
            and np.cos(np.arctan2(*normal[::-1]) - a.angle[i] * np.pi / 128) >= kernel.COSINE
        )

    def refit(self, inliers, pairs):
        for reach in kernel.REACHES:
            if len(inliers) < kernel.AGREEING:
                return []
            flat = len(inliers) < kernel.PERSPECTIVE_INLIERS
            terms = self.fit(inliers, kernel.FREE, kernel.FIXED if flat else kernel.FREE)
            inliers = one_to_one([pair for pair in pairs if self.fits(terms, pair, reach)])
        return inliers

    def simplest(self, inliers, width):
        penalties = [(kernel.FIXED, kernel.FIXED), (kernel.FREE, kernel.FIXED), (kernel.FREE, kernel.FREE)]
        trials = []
        for extra, each in enumerate(penalties[: 2 + (len(inliers) >= kernel.PERSPECTIVE_INLIERS)]):
            terms = self.fit(inliers, *each)
            squares = 1e-3 + sum(self.miss(terms, pair) ** 2 for pair in inliers)
            if abs(terms[6]) * width + abs(terms[7]) / width < kernel.HORIZON:
                trials.append((len(inliers) * np.log(squares) + kernel.SIGNIFICANT * extra, extra, terms))
        return min(trials)[2]


def match(codes, places, widths, flip):
    """(terms, strength, inliers) of each homography between two images."""
    matcher = Matcher(points(places[0], widths[0]), points(places[1], widths[1], flip != 0))
    distances = np.unpackbits((codes[0][:, None] ^ codes[1] ^ flip)[..., None].view(np.uint8), axis=2).sum(2)
    pairs = sorted((int(distances[i, j]), i, j) for i, j in np.argwhere(distances <= kernel.SUPPORT_RADIUS))
    seeds, found = one_to_one([pair for pair in pairs if pair[0] <= kernel.SEED_RADIUS]), []
    for _ in range(kernel.TRIALS):
        agreeing = [[pair for pair in seeds if matcher.agrees(seed, pair)] for seed in seeds[: kernel.SEEDS]]
        best = max(agreeing, key=len, default=[])
        if len(best) < kernel.AGREEING or strength(best) < kernel.PROMISING or len(found) == kernel.MODELS:
            break
        inliers, seeds = matcher.refit(best, pairs), apart(seeds, best)
        if len(inliers) >= kernel.INLIERS:
            found.append((matcher.simplest(inliers, widths[1]), strength(inliers), inliers))
            pairs, seeds = apart(pairs, inliers), apart(seeds, inliers)
    return found

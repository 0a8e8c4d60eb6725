import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import huesift
from bench.lookalikes import encode, scene
from huesift.describe.voters import METHODS, PAPER_VOTERS, VOTERS
from huesift.search import arrange
from tests.twins import copies as twin


def tiles(count, seed=0):
    """Small pictures with few colours each; one in ten is gray."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        colours = rng.integers(0, 256, (3, 1 if number % 10 == 0 else 3), np.uint8) * np.ones(3, np.uint8)
        yield colours[rng.choice(3, (12, 12), p=rng.dirichlet([1, 1, 1]))]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """A shard with blocks and cells, a small shard, a log, and removed rows in each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrange, "CELLS_FROM", 4000)
        with huesift.Index.open(tmp_path_factory.mktemp("queries"), create=True) as index:
            for seed, count in enumerate((9000, 300, 5)):
                index.add((f"{seed}-{number}", tile) for number, tile in enumerate(tiles(count, seed)))
            index.remove(index.keys()[::7])
            assert index.store.snapshot().segments[0].extra("embedding_centres") is not None
            yield index


@pytest.mark.parametrize(
    "limits",
    [(0.01, 0.03, 0.02), (0.05, 0.3, 0.2), (0.2, 0.1, 0), (0, 0.5, 0.05), (0, 0, 0), (1, np.inf, 0.3)],
)
def test_the_prefilter_keeps_what_brute_force_keeps(index, limits):
    thresholds = dict(zip(("hue_min", "hue_max", "qualifier_min"), limits, strict=True))
    queries = [index.describe(tile) for tile in tiles(150)]
    ids, hues, qualifiers = index.ids(), index.vectors("hue"), index.vectors("qualifier")
    for query, found in zip(queries, index.prefilter_many(queries, **thresholds), strict=True):
        kept, edge = twin.prefilter(hues, qualifiers, query.hue, query.qualifier, *limits)
        assert np.array_equal(np.sort(found[~np.isin(found, ids[edge])]), np.sort(ids[kept & ~edge]))
    assert np.array_equal(index.prefilter(queries[-1], **thresholds), found)


def test_exact_search_is_the_exhaustive_ranking(index):
    vectors, queries = index.vectors("embedding"), [index.describe(tile) for tile in tiles(40, 9)]
    for query, hits in zip(queries, index.search_many(queries, 10, exact=True), strict=True):
        scores = vectors @ query.row["embedding"][0] / np.linalg.norm(query.row["embedding"][0].astype(float))
        assert [hit.score for hit in hits] == pytest.approx(np.sort(scores)[::-1][:10], abs=1e-5)
        assert index.keys([hit.id for hit in hits]) == [hit.key for hit in hits]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_returns_k_live_hits_and_finds_the_image_itself(index, method):
    gray = list(tiles(11))[10]
    hits = index.search(gray, 25, method=method)
    assert len({hit.key for hit in hits}) == 25
    assert all(hit.key in index for hit in hits)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert len(index.search(gray, 10**9, method=method)) == len(index)
    scores = {hit.key: hit.score for hit in index.search(next(tiles(1, 5)), len(index), method=method)}
    assert all(-1 <= score <= 1 for score in scores.values())
    key = next(key for key in ("0-1", "0-2") if key in index)
    assert key in [hit.key for hit in index.search(list(tiles(3))[int(key[2])], 5, method=method)]


def test_borda_scores_follow_from_the_voters_ranks(index):
    (best, *_) = hits = index.search(list(tiles(3, 9))[2], 5, method="borda", explain=True)
    assert set(best.ranks) == set(VOTERS)
    for hit in hits:  # ties, which score nothing, can only lower it
        most = sum(len(index) - hit.ranks[name] for name in PAPER_VOTERS) / (3 * (len(index) - 1))
        assert most - 0.002 <= hit.score <= most + 1e-9


def test_every_kind_of_image_gives_the_same_answer(tmp_path):
    image = scene(0, (60, 40))
    image.save(path := tmp_path / "a.png")
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        assert (index.search(image), index.copies_of(image), index.duplicates()) == ([], [], [])
        assert len(index.prefilter(image)) == 0
        index.add([path, ("other", scene(1))])
        forms = path, str(path), encode(image), io.BytesIO(encode(image)), image, np.asarray(image)
        for form in (*forms, index.describe(path)):
            assert [(hit.key, hit.score) for hit in index.search(form, 1)] == [(str(path), 1.0)]
        for name in ("hue", "qualifier", "rgb", "hsv", "layout"):
            stored = index.vectors(name)[index.keys().index(str(path))]
            assert stored == pytest.approx(getattr(index.describe(image), name), abs=0.005)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda index, image: index.search(image, 0), "k is 0"),
        (lambda index, image: index.search(image, method="best"), "method is 'best'"),
        (lambda index, image: index.search_many("a.jpg"), "give a list"),
        (lambda index, image: index.search(b"not a picture"), ""),
        (lambda index, image: index.prefilter(image, hue_min=float("nan")), "hue_min is nan"),
        (lambda index, image: index.vectors("colour"), "name is 'colour'"),
        (lambda index, image: index.keys([10**12]), "no image has the id"),
        (lambda index, image: index.duplicates("near"), "level is 'near'"),
        (lambda index, image: index.duplicates(keep="newest"), "keep is 'newest'"),
        (lambda index, image: index.add_if_new("key", image, level="similar"), "level is 'similar'"),
    ],
)
def test_mistakes_name_the_value(index, call, words):
    with pytest.raises(huesift.HuesiftError, match=words or None):
        call(index, Image.new("RGB", (9, 9)))


def test_a_generic_cpu_gives_the_same_rows_and_verdict(tmp_path):
    code = (
        "import huesift, sys; from bench.lookalikes import scene; a = scene(3); b = a.crop((30, 20, 450, 330))\n"
        "index = huesift.Index.open(sys.argv[1], create=True); index.add([('a', a), ('b', b)])\n"
        "print(index.describe(a).row.tobytes().hex(), index.search(b), index.prefilter(b), huesift.compare(a, b))"
    )

    def run(name, **more):
        environment = {**os.environ, **more}
        return subprocess.check_output([sys.executable, "-c", code, tmp_path / name], env=environment)

    assert run("own") == run("generic", NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path / "cache"))

import dataclasses
import json
from random import Random

import pytest
from click.testing import CliRunner

import huesift
from bench import million
from bench.lookalikes import scene
from bench.mosaics import Mosaics
from bench.travel import composites, score
from bench.travel.make import Made
from bench.travel.truth import FALSE, NATURAL, Truth


def test_a_collage_counts_only_with_all_its_photos_and_known_duplicates_are_no_fault(tmp_path):
    (tmp_path / "natural.tsv").write_text("0.9\tsame\t\ta\ttwin\n")
    made = [Made("ab", ["a", "b"], "collage", [], []), Made("x", [], "template", [], ["spare"])]
    truth = Truth(tmp_path, ["a", "b", "twin"], made)
    assert truth.recall(lambda copy, source: source == "a") == {"collage": 0}
    assert truth.recall(lambda copy, source: True) == {"collage": 1}
    pairs = ("ab", "twin"), ("a", "twin"), ("a", "b"), ("ab", "x")
    assert [truth.fault(*pair) for pair in pairs] == [None, None, NATURAL, FALSE]


def test_the_score_counts_a_copy_and_a_wrong_pair(tmp_path):
    path = {name: str(tmp_path / f"{name}.jpg") for name in ("a", "b", "copy", "wrong")}
    for name, seed, quality in (("a", 0, 95), ("b", 1, 95), ("copy", 0, 70), ("wrong", 1, 70)):
        scene(seed, (240, 180)).save(path[name], quality=quality)
    made = [Made(path["copy"], [path["a"]], "blur", [], []), Made(path["wrong"], [], "template", [], ["c"])]
    (tmp_path / "photos.txt").write_text(f"{path['a']}\n{path['b']}\n")
    (tmp_path / "manifest.jsonl").write_text("\n".join(json.dumps(dataclasses.asdict(one)) for one in made))
    result = CliRunner().invoke(score.main, [str(tmp_path), "--out", str(tmp_path), "--lookups"])
    assert "| blur | 1.000 | 1.000 | 1.000 |" in result.output
    assert "| false pairs | 1 | 1 | 0 |" in result.output


@pytest.mark.parametrize("app", composites.APPS)
def test_one_seed_gives_one_template(app):
    first, again, other = (
        composites.screenshot(iter([scene(seed, (64, 48))] * 4), Random(1), app=app, phone=False, dark=True)
        for seed in (0, 0, 1)
    )
    top = 0, 0, first.width, 76
    assert first == again != other
    assert first.crop(top) == other.crop(top)


def test_mosaics_can_be_read_again_and_are_no_copies_of_each_other(tmp_path):
    for seed in range(4):
        scene(seed).save(tmp_path / f"{seed}.png")
    million.build(tmp_path / "index", [tmp_path], 30, of_mosaics=True)
    loader = Mosaics.beside(tmp_path / "index")
    with huesift.Index.open(tmp_path / "index", loader=loader) as index:
        assert [copy.key for copy in index.copies_of(loader("mosaic-7"))] == ["mosaic-7"]
        assert index.duplicates() == []

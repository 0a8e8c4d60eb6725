"""Search by colour, and the names of colours."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageColor, ImageDraw

import huesift
from huesift.cli import main
from huesift.describe.colours import HUES, QUALIFIERS, classify, named_shares, parse_colour
from huesift.search import colours
from huesift_kernels.colour_shares import FULL_WEIGHT, colour_shares


def flag(*stripes):
    pixels = np.array([[ImageColor.getrgb(colour) for colour in stripes]], np.uint8)
    return Image.fromarray(pixels).resize((128, 128), Image.Resampling.NEAREST)


def product(colour, ground, radius):
    image = Image.new("RGB", (128, 128), ground)
    ImageDraw.Draw(image).circle((64, 64), radius, colour)
    return image


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with huesift.Index.open(tmp_path_factory.mktemp("colours"), create=True, quick=True) as index:
        index.add(
            [
                ("wine", flag("darkred"), {"seller": 1}),
                ("wine and white", flag("darkred", "white", "darkred", "darkred"), {"seller": 2}),
                ("sky and grass", flag("lightblue", "forestgreen"), {"seller": 2}),
                ("blue stripe", flag("yellow", "#1040e0", "black")),
                ("blue ball on white", product("#1040e0", "white", 25)),
                ("pink ball on white", product("pink", "white", 30)),
                ("yellow ball on blue", product("yellow", "#1040e0", 25)),
            ]
        )
        yield index


def best(index, *arguments, **options):
    return index.search_colours(*arguments, **options)[0].key


def test_names_and_hex_colours_find_their_pictures(index):
    for spelling in ("dark red", "Dark-Red", "deep  red", "#8b0000", "8B0000", "maroon", ["dark red"]):
        assert best(index, spelling) == "wine"
    assert best(index, "pale blue") == best(index, "green") == "sky and grass"
    assert best(index, "pink") == "pink ball on white"
    assert index.search_colours("dark red")[0].score > 0.6


def test_a_picture_needs_every_colour(index):
    assert best(index, {"dark red": 0.6, "#ffffff": 0.2}) == "wine and white"
    assert index.search_colours({"red": 3, "white": 1}) == index.search_colours({"red": 0.75, "white": 0.25})


def test_a_plain_background_can_be_ignored(index):
    assert best(index, "blue") == "yellow ball on blue"
    assert best(index, "#1040e0", ignore_background=True) == "blue ball on white"
    assert best(index, "yellow", ignore_background=True) == "yellow ball on blue"


def test_filters_and_pages(index):
    assert [hit.key for hit in index.search_colours("red", where={"seller": 2})] == [
        "wine and white",
        "sky and grass",
    ]
    assert index.search_colours("red", k=2, offset=1) == index.search_colours("red")[1:3]
    assert index.search_colours("red", offset=50) == index.search_colours("red", where={"seller": 9}) == []


@pytest.mark.parametrize(
    "wanted", ["redd", "", "dark white", {}, {"red": 0}, {"red": "1"}, {"red": np.nan}, 3, [None]]
)
def test_bad_colours_are_refused(index, wanted):
    with pytest.raises(huesift.InputError):
        index.search_colours(wanted)


def test_the_command_searches_by_colour(index):
    arguments = ["search", "--colour", "dark red=0.6", "--colour", "#ffffff=0.2", "--format", "jsonl"]
    result = CliRunner().invoke(main, [*arguments, "--index", str(index.path), "--unless", "seller=1"])
    found = [hit["path"] for hit in json.loads(result.stdout)["hits"]]
    assert found[0] == "wine and white" and "wine" not in found


def test_an_index_with_no_backgrounds_is_searched(tmp_path):
    with huesift.Index.open(tmp_path, create=True, quick=True) as index:
        index.add([("flag", flag("red", "white", "blue"))])
        assert best(index, "red", ignore_background=True) == "flag"


def test_describe_names_colours(index):
    assert index.describe(flag("darkred", "darkred", "lightblue", "darkred")).colours == pytest.approx(
        {"dark red": 0.75, "pale blue": 0.25}, abs=0.01
    )


def test_every_name_has_colours_and_every_colour_finds_itself_by_its_name():
    levels = np.random.default_rng(0).integers(0, 256, (200_000, 3), np.uint8)
    hues, qualifiers = classify(levels)
    assert levels[hues == HUES.index("black")].max() <= 41
    assert len(set(zip(hues.tolist(), qualifiers.tolist(), strict=True))) > len(QUALIFIERS) * (len(HUES) - 3)
    for level in levels[:200]:
        (name,) = named_shares([(level, 1)])
        assert parse_colour(name).holds(level[None])[0]


def test_the_kernel_is_a_weighted_sum_of_shares():
    rng = np.random.default_rng(1)
    roots = (255 * np.sqrt(rng.dirichlet(np.full(256, 0.05), 300))).round().astype(np.uint8)
    weights, rows = rng.integers(0, FULL_WEIGHT + 1, (3, 256), np.int16), rng.permutation(300)[:100]
    colour_shares(roots, rows, weights, shares := np.empty((3, 100), np.float32))
    assert np.allclose(shares, weights / FULL_WEIGHT @ np.square(roots[rows] / 255).T, atol=1e-5)


def test_the_background_is_the_corner_colour_that_lines_the_edges(index):
    rng = np.random.default_rng(2)
    for _ in range(30):
        pixels = np.full((64, 64, 3), rng.integers(20, 236, 3)) + rng.integers(-9, 10, (64, 64, 3))
        top, left = rng.integers(0, 30, 2) * (rng.random(2) < 0.6)
        pixels[top : top + rng.integers(64), left : left + rng.integers(64)] = rng.integers(0, 256, 3)
        masks = [(abs(pixels - pixels[y, x]) <= 14).all(axis=2) for y in (0, -1) for x in (0, -1)]
        edges = [mask[[0, -1]].sum() + mask[:, [0, -1]].sum() for mask in masks]
        share = round(255 * masks[np.argmax(edges)].mean()) if max(edges) >= 150 else 0
        assert index.describe(pixels.astype(np.uint8)).row["background"][0, 4] == pytest.approx(share, abs=1)


@pytest.mark.parametrize("ignore", [False, True])
def test_skipping_blocks_loses_nothing(tmp_path, monkeypatch, ignore):
    rng = np.random.default_rng(3)
    images = [
        product(*(tuple(rng.integers(0, 256, 3)) for _ in "ab"), rng.integers(20, 90)) for _ in range(400)
    ]
    monkeypatch.setattr(colours, "_SHORTLIST", 10)
    with huesift.Index.open(tmp_path, create=True, quick=True) as index:
        index.add((str(number), image) for number, image in enumerate(images))
        whole = index.search_colours({"green": 2, "blue": 1}, ignore_background=ignore)
        monkeypatch.setattr(colours, "_BLOCKS_AT_ONCE", 1)
        assert index.search_colours({"green": 2, "blue": 1}, ignore_background=ignore) == whole

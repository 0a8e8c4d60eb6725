"""A transparent picture meets its copy on black, from either side, in sweeps and lookups."""

import pytest
from PIL import Image, ImageDraw

import huesift
from tests.support.encoded import scene


def cut_out(seed):
    image, shape = scene(seed, (400, 300)).copy(), Image.new("L", (400, 300))
    ImageDraw.Draw(shape).ellipse((30 + 9 * seed, 10, 260, 290), 255)
    ImageDraw.Draw(shape).rectangle((200, 40 * seed, 390, 100 + 40 * seed), 255)
    image.putalpha(shape)
    return image


def logo(colour):
    image = Image.new("RGBA", (800, 800))
    pen = ImageDraw.Draw(image)
    pen.ellipse((80, 80, 560, 560), outline=colour, width=70)
    pen.polygon([(420, 700), (760, 740), (700, 300 + 9 * len(colour))], colour)
    pen.text((60, 600), colour, colour, font_size=110)
    return image.reduce(2)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    clear, black = tmp_path_factory.mktemp("clear"), tmp_path_factory.mktemp("black")
    for number, image in enumerate([cut_out(0), cut_out(1), cut_out(2), logo("orange"), logo("white")]):
        image.save(clear / f"{number}.png")
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")
        flat.save(black / f"{number}.jpg", quality=90)
    return clear, black


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_lookups_and_a_later_sweep(tmp_path, folders, order, quick):
    first, second = folders[::order]
    with huesift.Index.open(tmp_path, create=True, quick=quick) as index:
        index.add(first)
        assert not index.duplicates()
        for path in second.iterdir():
            assert [copy.key[-5] for copy in index.copies_of(path)] == [path.stem]
        index.add(second)
        groups = index.duplicates()
    assert sorted((group.keep[-5:], *(copy.key[-5:] for copy in group.copies)) for group in groups) == [
        (f"{number}.png", f"{number}.jpg") for number in range(5)
    ]


def test_compare(folders):
    clear, black = (sorted(folder.iterdir()) for folder in folders)
    for number, source in enumerate(clear):
        assert huesift.compare(source, black[number]).kind == "same"
        assert not huesift.compare(source, black[number - 1]).is_copy

"""Transparent images are compared on black as well as on white."""

from PIL import Image, ImageDraw

from huesift.copies.pixels import judge
from tests.support.encoded import encode, scene


def cut_out(seed):
    image, shape = scene(seed, (400, 300)).copy(), Image.new("L", (400, 300))
    ImageDraw.Draw(shape).ellipse((10, 10, 260, 290), 255)
    image.putalpha(shape)
    return image


def test_a_white_part_makes_another_picture():
    lettered = cut_out(0)
    ImageDraw.Draw(lettered).rectangle((290, 60, 380, 140), "white")
    assert judge(encode(cut_out(0), "PNG"), encode(lettered, "PNG")).kind != "same"


def test_lossy_and_smaller_copies_are_still_the_same():
    for image in map(cut_out, range(4)):
        smaller = image.resize((240, 180), Image.Resampling.LANCZOS)
        for copy in (encode(image, "WEBP", quality=80), encode(smaller, "PNG")):
            assert judge(encode(image, "PNG"), copy).kind == "same"

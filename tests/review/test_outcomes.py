"""`dedup`, then `apply` without a review, on one folder for each kind of pair: what must stay, and what must go."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont, PngImagePlugin

import huesift
from huesift.demo import draw_scene
from huesift.review import forecast_moves, key_lists
from tests.support.listed import put

KINDS = {}
PLACE = {1: "S", 2: (33.0, 51.0, 24.0), 3: "E", 4: (151.0, 12.0, 55.0)}
KEYWORDS = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag><rdf:li>harbour</rdf:li>'
    b"</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"
)


def kind(write):
    """`write(photo, folder)` makes files. Names that start with "stay" must, and those with "go" must go."""
    KINDS[write.__name__] = write
    return write


def shot(photo, path, **options):
    """A camera's JPEG, as it decodes."""
    photo.save(put(path), quality=93, **options)
    return Image.open(path).convert("RGB")


def resized(photo, scale):
    return photo.resize((round(photo.width * scale), round(photo.height * scale)), Image.Resampling.LANCZOS)


def tags(*, camera=True, place=None):
    exif = Image.Exif()
    if camera:
        exif.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "One"})
    if place:
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(place)
    return exif


def luma(photo):
    return np.asarray(photo.convert("L"), np.float32)


def rasters(folder, extension, *arrays):
    for number, array in enumerate(arrays):
        Image.fromarray(array).save(folder / f"stay{number}.{extension}")


def animate(photo, path, **options):
    first, *rest = (photo.crop((step * 10, 0, step * 10 + 240, 180)) for step in range(4))
    first.save(path, save_all=True, append_images=rest, **options)


@kind
def third_in_another_hue(photo, folder):
    planes = np.array(shot(photo, folder / "stay.jpg").convert("YCbCr"))
    planes[:, : photo.width // 3, 1:] = planes[:, : photo.width // 3, :0:-1]
    shot(Image.fromarray(planes, "YCbCr"), folder / "stay2.jpg")


@kind
def unrelated_masks(photo, folder):
    masks = np.zeros((2, 300, 300), np.uint8)
    masks[0, 40:55, 60:80] = masks[1, 200:220, 150:160] = 1
    rasters(folder, "png", *masks)


@kind
def mask_with_another_label(photo, folder):
    labels = (luma(photo) // 70).astype(np.uint8)
    rasters(folder, "png", labels, np.where(labels == 1, 5, labels).astype(np.uint8))


@kind
def floats_in_a_narrow_range(photo, folder):
    rasters(folder, "tif", 280 + luma(photo) / 9, 280 + luma(photo.rotate(60)) / 9)


@kind
def depth_with_one_nearer_patch(photo, folder):
    depths = np.stack([1000 + 20 * luma(photo)] * 2).astype(np.uint16)
    depths[1, 80:130, 80:130] -= 90
    rasters(folder, "png", *depths)


@kind
def counts_at_another_gain(photo, folder):
    rasters(folder, "tif", *((luma(photo) * gain).astype(np.uint16) for gain in (4, 16)))


@kind
def animation_at_another_speed(photo, folder):
    for duration in (50, 600):
        animate(photo, folder / f"stay{duration}.gif", duration=duration)


@kind
def shrunken_page_with_another_digit(photo, folder):
    for digit, scale in (("3", 1), ("8", 0.35)):
        page = Image.new("L", (1200, 1600), 248)
        lines = [f"item {n * 7919 % 1000} delivered to site {n * n} and signed for" for n in range(24)]
        text = "\n\n".join([*lines, f"Balance 1,{digit}50.00"])
        ImageDraw.Draw(page).text((120, 140), text, 25, ImageFont.load_default(19))
        resized(page, scale).save(folder / f"stay{digit}.jpg", quality=80)


@kind
def place_beside_a_blanked_one(photo, folder):
    shot(photo, folder / "a.jpg", exif=tags(place={1: "\0", 2: (0.0, 0.0, 0.0)}))
    shot(photo, folder / "stay.jpg", exif=tags(place=PLACE))


@kind
def place_on_the_smaller(photo, folder):
    small = resized(shot(photo, folder / "stay.jpg", exif=tags()), 0.6)
    small.save(folder / "stay2.jpg", exif=tags(camera=False, place=PLACE))


@kind
def keywords_on_the_resave(photo, folder):
    shot(photo, folder / "stay.jpg").save(folder / "stay2.jpg", xmp=KEYWORDS)


@kind
def text_in_a_png(photo, folder):
    (text := PngImagePlugin.PngInfo()).add_text("prompt", "a lake at dusk")
    photo.save(folder / "go.png", compress_level=1)
    photo.save(folder / "stay.png", pnginfo=text)


@kind
def map_coordinates_in_a_tiff(photo, folder):
    photo.save(folder / "go.tif")
    photo.save(folder / "stay.tif", tiffinfo={33550: (2.0, 2.0, 0.0)}, compression="tiff_lzw")


@kind
def second_picture(photo, folder):
    photo.save(folder / "stay.jpg", "MPO", save_all=True, append_images=[photo.rotate(3)], quality=80)
    photo.save(folder / "stay2.png")


@kind
def enlargement(photo, folder):
    resized(shot(photo, folder / "stay.jpg"), 1.1).save(folder / "a.jpg", quality=85)


@kind
def softened(photo, folder):
    shot(photo, folder / "stay.jpg").filter(ImageFilter.GaussianBlur(0.6)).save(folder / "a.jpg", quality=97)


@kind
def png_made_from_a_webp(photo, folder):
    shot(photo, folder / "stay.jpg").save(webp := io.BytesIO(), "WEBP", quality=80)
    Image.open(webp).save(folder / "a.png")


@kind
def lossy_conversion_of_a_gif(photo, folder):
    animate(photo, folder / "stay.gif", duration=100)
    Image.open(folder / "stay.gif").save(folder / "a.webp", save_all=True, quality=50)


@kind
def twin_with_a_flipped_bit(photo, folder):
    shot(photo, folder / "stay.jpg")
    data = bytearray((folder / "stay.jpg").read_bytes())
    data[len(data) * 2 // 3] ^= 4
    put(folder / "a.jpg", data)


@kind
def twin_in_a_bin(photo, folder):
    shot(photo, folder / "Summer 2020" / "stay.jpg")
    shot(photo, folder / "Trash" / "go.jpg")


@kind
def resave(photo, folder):
    shot(photo, folder / "stay.jpg").save(folder / "go.jpg", quality=70)


@kind
def messenger_copy(photo, folder):
    resized(shot(photo, folder / "stay.jpg", exif=tags(place=PLACE)), 0.5).save(folder / "go.jpg", quality=80)


@kind
def export_of_a_png(photo, folder):
    photo.save(folder / "stay.png")
    photo.save(folder / "go.jpg", quality=85)


@kind
def resave_of_a_jpeg_with_stray_bytes(photo, folder):
    shot(photo, folder / "stay.jpg").save(folder / "go.jpg", quality=70)
    data = (folder / "stay.jpg").read_bytes()
    put(folder / "stay.jpg", data[:20] + b"\0\0" + data[20:])


@kind
def twins_in_a_class_called_trash(photo, folder):
    shot(photo, folder / "trash" / "stay.jpg")
    shot(photo, folder / "trash" / "go (second).jpg")


@kind
def twins_with_labels_in_another_folder(photo, folder):
    for name, label in (("stay", b"cat"), ("stay too", b"dog")):
        shot(photo, folder / "images" / "train" / f"{name}.jpg")
        put(folder / "labels" / "train" / f"{name}.txt", label)


@kind
def twin_of_a_live_photo(photo, folder):
    shot(photo, folder / "stay.jpg")
    shot(photo, folder / "go.jpg")
    put(folder / "stay.MOV", b"video")


@kind
def backup_of_a_live_photo(photo, folder):
    twin_of_a_live_photo(photo, folder)
    shutil.copy(folder / "stay.MOV", folder / "go backup.MOV")
    (folder / "go.jpg").rename(folder / "go backup.jpg")


@pytest.fixture(scope="module")
def cleared(tmp_path_factory):
    """Every file made, the drop list, and the bytes forecast and moved."""
    top = tmp_path_factory.mktemp("outcomes")
    for seed, (name, write) in enumerate(KINDS.items()):
        (top / "in" / name).mkdir(parents=True)
        write(resized(draw_scene(seed), 0.55), top / "in" / name)
    files = {name: [path for path in (top / "in" / name).rglob("*") if path.is_file()] for name in KINDS}
    with (
        pytest.MonkeyPatch.context() as patch,
        huesift.Index.open(top / "index", create=True, workers=1) as index,
    ):
        for module in ("huesift.filesystem.cache_folder", "huesift.copies.dismissals.data_folder"):
            patch.setattr(module, lambda: top / "home")
        index.add(top / "in")
        groups = index.duplicates()
        forecast, dropped = forecast_moves(groups, workers=1), key_lists(index, groups).drop
        steps = huesift.apply_plan(huesift.plan_moves(groups, top / "out", workers=1))
    return files, dropped, forecast.freed, steps


@pytest.mark.parametrize("name", KINDS)
def test_outcome(cleared, name):
    files, _, _, steps = cleared
    wanted = {
        path: path.name.startswith("stay") for path in files[name] if path.name.startswith(("stay", "go"))
    }
    assert {path: path.exists() for path in wanted} == wanted, [step for step in steps if name in step.path]


@pytest.mark.parametrize(
    "name", ["enlargement", "softened", "png_made_from_a_webp", "lossy_conversion_of_a_gif"]
)
def test_drop_list_spares_the_source(cleared, name):
    assert not [key for key in cleared[1] if f"{name}{os.sep}stay" in key]


def test_file_that_stays_says_what_it_holds(cleared):
    (step,) = (step for step in cleared[3] if "place_on_the_smaller" in step.path)
    assert (step.reason, step.holds) == ("it has GPS that the keeper lacks", ("GPS",))


def test_forecast_is_what_moves(cleared):
    assert cleared[2] == sum(step.size for step in cleared[3] if step.action == "moved") > 0

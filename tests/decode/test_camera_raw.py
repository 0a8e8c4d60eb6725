"""A RAW file meets its exports through its preview, and neither is ever cleared for the other."""

import io
import json
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

import huesift
from huesift.cli import main
from huesift.copies.proof import prove
from huesift.decode import decode, raw_frames
from huesift.decode.picture import upright
from huesift.errors import ImageError
from tests.support.encoded import distance, encode, scene
from tests.support.indexed import python, write

pytestmark = pytest.mark.filterwarnings("error")
SENSOR, PREVIEW = (1200, 800), (600, 400)
WITHOUT_EXTRAS = b"import sys; sys.modules.update(rawpy=None, pillow_heif=None)"


def dng(preview, orientation=1, compression="jpeg"):
    """A Bayer sensor's view of scene 0 with linear sRGB for its primaries, and any picture as its preview."""
    light = (np.asarray(scene(0, SENSOR)) / 255) ** 2.2
    rows, columns = np.indices(light.shape[:2])
    mosaic = (light[rows, columns, rows % 2 + columns % 2] * 65535).astype(np.uint16)
    from_xyz = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    camera = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for term in from_xyz for part in (term, 10000)]),
        (50728, "2I", 3, (1,) * 6),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        layout = {"subfiletype": 1, "subifds": 1, "rowsperstrip": preview.height, "metadata": None}
        writer.write(np.asarray(preview), compression=compression, extratags=camera, **layout)
        writer.write(mosaic, photometric="cfa", extratags=pattern, metadata=None)
    return file.getvalue()


@pytest.mark.parametrize("compression", ["jpeg", None])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_the_preview_is_shown_upright(orientation, compression):
    picture = decode(dng(scene(1, PREVIEW), orientation, compression))
    assert picture.format == "RAW" and picture.metadata == 2
    assert distance(picture.pixels, upright(np.asarray(scene(1, PREVIEW)), orientation)) < 3


def test_a_preview_that_is_upright_already_is_not_turned_again():
    turned = scene(1, PREVIEW).transpose(Image.Transpose.ROTATE_270)
    assert distance(decode(dng(turned, 6)).pixels, turned) < 3


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_file_with_only_a_thumbnail_is_developed(orientation):
    data = dng(scene(1, (160, 120)), orientation)
    export = Image.fromarray(upright(np.asarray(scene(0, SENSOR)), orientation))
    assert huesift.compare(data, encode(export, "JPEG", quality=90)).kind in ("same", "edited")
    with pytest.raises(ImageError, match="camera RAW"):
        decode(data[: len(data) // 2])


def test_a_preview_proves_nothing():
    raw = dng(scene(0, PREVIEW), compression=None)
    with pytest.raises(ImageError, match="sensor data"):
        next(raw_frames(raw))
    for other in (encode(scene(0, PREVIEW), "PNG"), encode(scene(0, PREVIEW).reduce(2), "JPEG"), raw + b"\0"):
        assert all(surplus.picture for surplus in prove(raw, other))


def run(capsys, *arguments):
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        assert not stop.code
    return capsys.readouterr()


@pytest.mark.parametrize("level", ["same", "edited"])
@pytest.mark.parametrize("name", ["shot.dng", "shot.tif"])
def test_a_raw_file_and_its_export_both_stay(tmp_path, capsys, name, level):
    photos, export = tmp_path / "photos", encode(scene(0, SENSOR), "JPEG", quality=90)
    photos.mkdir()
    for each, data in {name: dng(scene(0, PREVIEW)), "export.jpg": export, "export copy.jpg": export}.items():
        (photos / each).write_bytes(data)
    (tmp_path / "groups").write_text(groups := run(capsys, "dedup", photos, "--format", "jsonl").out)
    assert json.loads(groups)["keep"].endswith(name)
    run(capsys, "apply", tmp_path / "groups", "--move-to", tmp_path / "out", "--level", level, "--yes")
    assert sorted(path.name for path in photos.iterdir()) == ["export.jpg", name]


def test_files_that_need_the_extra_are_counted_once_for_each_kind(tmp_path, tmp_path_factory, monkeypatch):
    raw = dng(scene(1, PREVIEW))
    files = {
        "a.dng": raw,
        "b.dng": raw + b"\0",
        "c.heic": encode(scene(), "HEIC"),
        "d.png": encode(scene(), "PNG"),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    # Python runs this file at its start, so workers lack the libraries too, whether forked or spawned.
    site = write(tmp_path_factory.mktemp("site"), {"sitecustomize.py": WITHOUT_EXTRAS})
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    said = python("from huesift.cli import main; main()", "dedup", tmp_path, "--quick").stderr
    assert '2 files skipped: camera RAW needs an extra: pip install "huesift[photos]"' in said
    assert '1 file skipped: HEIC needs an extra: pip install "huesift[photos]"' in said
    assert "a.dng" not in said and "c.heic" not in said

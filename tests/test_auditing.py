"""What an audit flags, what it leaves alone, and its lists."""

import io
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFilter

import huesift
from bench import faults
from huesift import auditing
from huesift.cli import main
from huesift.demo import draw_scene


@pytest.fixture(scope="module")
def scene():
    return draw_scene(1).convert("RGB").reduce(2)


def encoded(image, kind="PNG"):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file := io.BytesIO(), kind)
    return file.getvalue()


def faults_of(folder, images, quick=False, **options):
    with huesift.Index.open(
        folder / "index", create=True, quick=quick, loader=images.get, workers=1
    ) as index:
        assert not index.add(images.items()).skipped
        return {each.key: each.faults for each in index.audit(**options)}


def run(*args):
    return CliRunner().invoke(main, [*map(str, args), "--format", "jsonl", "--workers", "1"])


@pytest.mark.parametrize("quick", [False, True])
def test_planted_faults_are_found_and_hard_photos_pass(tmp_path, images, quick):
    rng, files = np.random.default_rng(0), {}
    for number in (100, 300, 500, 700):
        photo = Image.open(images / "wang" / f"{number}.jpg").convert("RGB")
        files[f"plain {number}"] = encoded(photo)
        for edit, fault in faults.EDITS.items():
            files[f"{fault or 'sound'} {edit.__name__} {number}"] = faults.saved(edit(photo, rng), rng)[1]
    found = faults_of(tmp_path, files, quick)
    assert sorted(found) == sorted(key for key in files if key.split()[0] in huesift.FAULTS)
    assert all(key.split()[0] in given for key, given in found.items())


def test_blur_that_indexing_reduces_away_is_found(tmp_path):
    large = Image.fromarray(np.random.default_rng(0).integers(0, 256, (28, 28, 3), np.uint8)).resize(
        (660, 660), 0
    )
    files = {
        "sharp": encoded(large, "JPEG"),
        "soft": encoded(large.filter(ImageFilter.GaussianBlur(2.5)), "JPEG"),
    }
    assert faults_of(tmp_path, files) == {"soft": ("blurry",)}


def test_sharp_images_are_not_read_again(tmp_path, images, monkeypatch):
    read = []
    monkeypatch.setattr(auditing, "_measure", read.append)
    assert (
        faults_of(
            tmp_path,
            {
                "a": (images / "camera" / "Canon EOS 450D.jpg").read_bytes(),
                "b": (images / "wang" / "0.jpg").read_bytes(),
            },
        )
        == {}
    )
    assert not read


def test_data_is_not_dark_or_blank_for_its_small_values(tmp_path):
    rng, mask = np.random.default_rng(0), np.zeros((200, 300), np.uint8)
    mask[50:53, 70:73] = 1
    ramp = np.add.outer(np.arange(200), np.arange(300))
    files = {
        "mask": encoded(mask),
        "colour mask": encoded(mask[..., None] * np.uint8([1, 2, 3])),
        "labels": encoded(rng.integers(0, 5, (200, 300), np.uint8)),
        "depth": encoded(ramp.astype(np.uint16)),
        "float": encoded((ramp / 1e4).astype(np.float32), "TIFF"),
        "empty mask": encoded(mask * 0),
    }
    assert faults_of(tmp_path, files) == {"empty mask": ("blank",)}


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_nearly_black_photo_is_no_data(tmp_path, scene, kind):
    rng = np.random.default_rng(0)
    dim = np.asarray(scene) * 0.04 + rng.uniform(0, 3, (scene.height, scene.width, 3))
    files = {
        "dim": encoded(dim.astype(np.uint8), kind),
        "cap": encoded(rng.integers(0, 4, dim.shape, np.uint8), kind),
    }
    found = faults_of(tmp_path, files)
    assert "dark" in found["dim"]
    assert found["cap"] == ("blank", "dark")


def test_plain_graphics_are_sound(tmp_path):
    page, flag = Image.new("RGB", (1240, 1754), "ivory"), Image.new("RGB", (300, 200), "red")
    ImageDraw.Draw(page).text((100, 100), "One line of print", "navy", font_size=24)
    flag.paste("blue", (0, 0, 300, 70))
    checks = (np.indices((100, 100)).sum(0) // 2 % 2 * 200 + 20).astype(np.uint8)
    assert (
        faults_of(tmp_path, {"page": encoded(page, "JPEG"), "flag": encoded(flag), "fine": encoded(checks)})
        == {}
    )


@pytest.mark.parametrize(
    ("sizes", "limit", "tiny"),
    [
        ([(32, 32)] * 3 + [(1, 1)], None, ["3"]),
        ([(400, 300)] * 4 + [(48, 48), (64, 43), (400, 20)], None, ["4", "6"]),
        ([(400, 300), (400, 299)], 300, ["1"]),
    ],
)
def test_tiny(tmp_path, scene, sizes, limit, tiny):
    files = {str(at): encoded(scene.resize(size)) for at, size in enumerate(sizes)}
    assert list(faults_of(tmp_path, files, faults="tiny", tiny=limit)) == tiny


def test_wrong_arguments_and_an_empty_index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        assert index.audit() == []
        with pytest.raises(huesift.InputError, match="blurred"):
            index.audit(["blurred"])
        with pytest.raises(huesift.InputError, match="tiny is"):
            index.audit(tiny=-1)


@pytest.fixture
def folder(tmp_path, scene):
    jpeg = encoded(scene, "JPEG")
    at = jpeg.index(b"\xff\xc0") + 4
    files = {
        "good.jpg": jpeg,
        "soft.jpg": encoded(
            draw_scene(2).convert("RGB").reduce(2).filter(ImageFilter.GaussianBlur(4)), "JPEG"
        ),
        "cut.jpg": jpeg[: len(jpeg) // 2],
        "empty.jpg": b"",
        "page.jpg": b"<html>404</html>",
        "12-bit.jpg": jpeg[:at] + b"\x0c" + jpeg[at + 1 :],  # of a kind that is not read, which is no damage
    }
    (folder := tmp_path / "in").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.mark.parametrize(
    ("command", "dropped"),
    [
        (["audit"], ["cut", "empty", "page", "soft"]),
        (["audit", "--fault", "blurry"], ["soft"]),
        (["dedup", "--level", "identical"], ["cut", "empty", "page"]),
    ],
)
def test_every_file_is_on_one_list(tmp_path, folder, command, dropped):
    keep, drop = tmp_path / "keep", tmp_path / "drop"
    assert run(*command, folder, "--keep-list", keep, "--drop-list", drop).exit_code == 0
    keep, drop = keep.read_text().splitlines(), drop.read_text().splitlines()
    assert drop == [str(folder / f"{name}.jpg") for name in dropped]
    assert sorted(keep + drop) == sorted(map(str, folder.iterdir()))


def test_broken_file_of_the_reference_is_on_no_list(tmp_path, folder):
    reference = "--against", folder / "cut.jpg", "--against", folder / "soft.jpg"
    run("dedup", folder, *reference, "--level", "identical", "--drop-list", tmp_path / "drop")
    assert (tmp_path / "drop").read_text().splitlines() == [
        str(folder / "empty.jpg"),
        str(folder / "page.jpg"),
    ]


def test_records_and_report(tmp_path, folder):
    result = run("audit", folder, "--report", tmp_path / "faults.html")
    records = {record["path"]: record for record in map(json.loads, result.stdout.splitlines())}
    assert records[str(folder / "soft.jpg")]["faults"] == ["blurry"]
    assert records[str(folder / "cut.jpg")]["reason"].startswith("truncated JPEG")
    assert result.stderr.splitlines()[-1] == "4 images with faults: 3 broken, 1 blurry"
    assert (tmp_path / "faults.html").stat().st_size


def test_source_of_broken_files_alone(folder):
    assert json.loads(run("audit", folder / "cut.jpg").stdout)["faults"] == ["broken"]

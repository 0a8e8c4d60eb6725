import json
import tempfile
from pathlib import Path

from click.testing import CliRunner

from huesift.cli import main
from huesift.demo import draw_scene
from tests.support.encoded import distance


def test_a_seed_is_one_scene_at_every_size():
    scene = draw_scene(3, (200, 150))
    assert scene.tobytes() == draw_scene(3, (200, 150)).tobytes()
    assert distance(scene, draw_scene(3, (400, 300)).reduce(2)) < 2
    assert distance(scene, draw_scene(15, (200, 150))) > 8


def test_the_demo_finds_its_copies_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    report = tmp_path / "demo.html"
    result = CliRunner().invoke(
        main, ["demo", "--format", "jsonl", "--workers", "1", "--report", str(report)]
    )
    assert result.exit_code == 0, result.output
    groups = [json.loads(line) for line in result.stdout.splitlines()]
    assert {
        Path(group["keep"]).name: {Path(c["path"]).name: c["kind"] for c in group["copies"]}
        for group in groups
    } == {
        "alps.jpg": {"alps (1).jpg": "identical", "alps-small.jpg": "same"},
        "sunset.jpg": {"sunset-small.webp": "same", "sunset-cropped.jpg": "edited"},
        "desert.jpg": {"desert-mirrored.jpg": "edited"},
        "autumn.jpg": {"autumn-faded.jpg": "edited"},
        "winter.jpg": {"winter-framed.jpg": "edited"},
        "harvest.jpg": {"harvest-captioned.jpg": "edited"},
    }
    assert "alps" in report.read_text(encoding="utf-8")

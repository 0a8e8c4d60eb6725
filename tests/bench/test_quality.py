from click.testing import CliRunner

from bench import hard_cases, quality
from bench.hashes import HASHES
from bench.lookalikes import scene


def test_the_benchmark_counts_planted_copies_and_lists_other_pairs(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed in range(20):
        scene(seed, (240, 180)).save(tmp_path / "photos" / f"{seed}.jpg", quality=90)
    scene(0, (240, 180)).save(tmp_path / "photos" / "again.jpg", quality=70)
    options = ["--out", str(tmp_path / "out"), "--per-edit", "1", "--no-hashes"]
    result = CliRunner().invoke(quality.main, [str(tmp_path / "photos"), *options], catch_exceptions=False)
    assert "| mirror | 1.000 |" in result.output
    assert "again.jpg" in (tmp_path / "out" / "pairs.tsv").read_text()


def test_hashes_see_a_mirror_only_with_orientations(tmp_path):
    paths = [tmp_path / "photo.png", tmp_path / "mirror.png"]
    scene(0).save(paths[0])
    scene(0).transpose(0).save(paths[1])
    assert [bool(peer.distances(paths)[0, 1] <= peer.default) for peer in HASHES] == [False, True]


def test_a_crowd_of_invoices_gives_only_the_planted_pairs():
    assert hard_cases.crowd("invoice", 16, 3) == {
        "pictures": 16,
        "copies": 3,
        "copies found": 3,
        "false pairs": 0,
    }

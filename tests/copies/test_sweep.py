import errno
import os
import shutil
import subprocess
import sys
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import huesift
from bench.edits import EDITS
from bench.lookalikes import encode, member, resave, scene
from huesift.copies import checking, join, memory
from huesift.copies.clusters import cluster
from huesift.copies.dismissals import dismiss
from huesift.copies.transform import IDENTITY
from huesift.copies.verdict import Verdict
from tests.support.forking import exit_code, forked, needs_fork


@pytest.fixture
def photos(tmp_path):
    """Eight scenes; the first has copies of every kind, and the second a mirror image."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for seed in range(8):
        scene(seed).save(folder / f"{seed}.png")
    first = scene(0)
    shutil.copy(folder / "0.png", folder / "0 (copy).png")
    first.resize((240, 180), Image.Resampling.LANCZOS).save(folder / "small.jpg", quality=90)
    first.crop((60, 40, 460, 340)).save(folder / "crop.png")
    first.crop((60, 40, 460, 340)).save(folder / "crop.jpg", quality=85)
    ImageOps.mirror(scene(1)).save(folder / "mirror.jpg", quality=80)
    return folder


@pytest.fixture
def index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True) as index:
        yield index


@pytest.fixture
def judged(monkeypatch):
    calls, judge = [], checking._judge
    monkeypatch.setattr(
        checking, "_judge", lambda *args, **options: calls.append(1) or judge(*args, **options)
    )
    return calls


def named(groups):
    return {
        os.path.basename(group.keep): {os.path.basename(copy.key): copy.kind for copy in group.copies}
        for group in groups
    }


FIRST = {"0 (copy).png": "identical", "small.jpg": "same", "crop.png": "edited", "crop.jpg": "edited"}


def test_each_level_includes_the_ones_before(index, photos):
    index.add(photos)
    assert named(index.duplicates("identical")) == {"0.png": {"0 (copy).png": "identical"}}
    same = {"0.png": {"0 (copy).png": "identical", "small.jpg": "same"}, "crop.png": {"crop.jpg": "same"}}
    assert named(index.duplicates("same")) == same
    groups = index.duplicates()
    assert named(groups) == {"0.png": FIRST, "1.png": {"mirror.jpg": "edited"}}
    copies = {os.path.basename(copy.key): copy for copy in groups[0].copies}
    assert copies["crop.jpg"].same_as == str(photos / "crop.png")
    assert (copies["crop.png"].same_as, copies["crop.png"].edits) == (None, ("crop",))
    assert copies["crop.png"].outline[0] == pytest.approx((60 / 480, 40 / 360), abs=0.01)
    assert copies["small.jpg"].size == (photos / "small.jpg").stat().st_size
    assert "mirror" in groups[1].copies[0].edits


def test_the_next_shot_is_similar_and_never_a_copy(index, tmp_path):
    for seed in (0, 1):
        (tmp_path / f"night{seed}.jpg").write_bytes(member("night", seed))
    scene(0).save(tmp_path / "day.png")
    index.add(tmp_path.glob("*.*g"))
    assert index.duplicates() == []
    ((kinds),) = named(index.duplicates("similar")).values()
    assert list(kinds.values()) == ["similar"]


def test_the_result_ignores_order_workers_and_shards(index, photos, tmp_path):
    index.add(photos)
    with huesift.Index.open(tmp_path / "other", create=True, workers=1) as other:
        for path in sorted(photos.iterdir(), reverse=True):
            other.add(path)
        assert other.duplicates() == index.duplicates()


def test_other_orders_of_keeping(index, photos):
    (photos / "chosen").mkdir()
    (photos / "small.jpg").rename(photos / "chosen" / "small.jpg")
    os.utime(photos / "mirror.jpg", (1e9, 1e9))
    index.add(photos)
    assert "small.jpg" in named(groups := index.duplicates(keep=photos / "chosen"))
    assert "it is in the preferred folder" in [group.reason for group in groups]
    assert "mirror.jpg" in named(index.duplicates(keep="oldest"))
    assert set(named(index.duplicates(keep="largest"))) == {"0.png", "1.png"}


@pytest.mark.parametrize("form", ["folder", "index"])
def test_the_reference_is_always_kept(index, photos, tmp_path, form):
    (reference := tmp_path / "archive").mkdir()
    for name in ("small.jpg", "0 (copy).png", "mirror.jpg"):
        (photos / name).rename(reference / name)
    (reference / "0 (copy).png").unlink()
    shutil.copy(photos / "5.png", reference / "five.png")
    shutil.copy(photos / "5.png", reference / "five again.png")
    if form == "index":
        with huesift.Index.open(tmp_path / "archive.huesift", create=True) as other:
            other.add(reference)
        reference = other.path
    index.add(photos)
    assert named(groups := index.duplicates(against=reference)) == {
        "small.jpg": {"0.png": "same", "crop.png": "edited", "crop.jpg": "edited"},
        "mirror.jpg": {"1.png": "edited"},
        "five.png": {"5.png": "identical"},
    }
    assert all(group.keeper.reference and not any(c.reference for c in group.copies) for group in groups)


def test_a_file_on_both_sides_is_not_its_own_copy(index, photos, tmp_path):
    os.link(photos / "4.png", tmp_path / "link.png")
    index.add(photos)
    assert index.duplicates(against=[photos / "3.png", tmp_path / "link.png"]) == []


def test_a_second_sweep_checks_only_what_is_new(index, photos, judged):
    index.add(photos)
    first, judged[:] = index.duplicates(), []
    assert (index.duplicates(), judged) == (first, [])
    ImageEnhance.Brightness(scene(6)).enhance(0.8).save(photos / "dim.png")
    (photos / "0.png").unlink()
    (photos / "0 (copy).png").unlink()
    index.add(photos)
    again = index.duplicates()
    assert 0 < len(judged) <= 4
    for path in (index.path / "sweeps").iterdir():
        path.write_bytes(b"damaged" * 100)
    assert named(index.duplicates()) == named(again)
    assert len(again) == 3


def test_a_sweep_with_nothing_new_never_loads_numba(index, photos):
    index.add(photos)
    index.duplicates()
    code = "import huesift, sys; i = huesift.Index.open(sys.argv[1]); i.add(sys.argv[2]); "
    code += "print(len(i.duplicates()), 'numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, index.path, photos]).split() == [
        b"2",
        b"False",
    ]


def test_dismissed_pairs_stay_apart(index, photos):
    index.add(photos)
    group = index.duplicates()[1]
    dismiss([(group.keeper.hash, group.copies[0].hash)])
    assert named(index.duplicates()) == {"0.png": FIRST}


def test_pixels_that_cannot_be_read_verify_nothing(index, tmp_path):
    images = {"whole": scene(0), "crop": scene(0).crop((0, 0, 400, 320)), "again": scene(0)}
    index.add(images.items())
    assert named(index.duplicates()) == {"again": {"whole": "identical"}}
    assert {copy.key: copy.kind for copy in index.copies_of(images["crop"])}["whole"] == "unverified"
    with huesift.Index.open(index.path, loader=images.get) as loaded:
        assert named(loaded.duplicates()) == {"again": {"whole": "identical", "crop": "edited"}}
        kinds = [(copy.key, copy.kind) for copy in loaded.copies_of(images["crop"])]
        assert kinds == [("crop", "identical"), ("again", "edited"), ("whole", "edited")]


def test_a_file_that_changed_since_it_was_indexed_is_in_no_group(index, photos):
    index.add(photos)
    scene(30).save(photos / "mirror.jpg")
    assert named(index.duplicates()) == {"0.png": FIRST}


def test_a_deleted_file_is_never_the_keeper(index, photos, caplog):
    index.add(photos)
    index.duplicates()
    for name in ("1.png", "0.png"):
        (photos / name).unlink()
    os.utime(photos / "small.jpg", (1, 1))
    rest = {name: kind for name, kind in FIRST.items() if kind != "identical"}
    assert named(index.duplicates()) == {"0 (copy).png": rest}
    assert "gone or changed since they were indexed: 2" in caplog.text


def test_a_sweep_while_the_disk_is_away_is_not_remembered(index, tmp_path):
    (folder := tmp_path / "disk").mkdir()
    for quality in range(70, 82):
        scene(0).save(folder / f"{quality}.jpg", quality=quality)
    index.add(folder)
    folder.rename(tmp_path / "away")
    assert index.duplicates() == []
    (tmp_path / "away").rename(folder)
    assert [len(group.copies) for group in index.duplicates()] == [11]


def test_one_reference_may_have_many_copies(index, tmp_path):
    image = scene(0)
    for number in range(30):
        image.crop((20 + number, number, 450, 360)).save(tmp_path / f"crop{number}.jpg")
        image.save(tmp_path / f"saved{number}.jpg", quality=60 + number)
    index.add(tmp_path.glob("*.jpg"))
    assert [(group.keep, len(group.copies)) for group in index.duplicates(against=[("one", image)])] == [
        ("one", 60)
    ]


def test_similar_pictures_leave_the_copies_as_they_were(index, photos):
    index.add(photos)
    copies = [
        [
            (group.keep, copy)
            for group in index.duplicates(level)
            for copy in group.copies
            if copy.kind != "similar"
        ]
        for level in ("edited", "similar")
    ]
    assert copies[0] == copies[1] != []


def test_identical_files_do_not_hide_other_copies(index, photos):
    descriptor = index.describe(photos / "0.png")
    index.add([photos / "crop.jpg", *((str(number), descriptor) for number in range(1500))])
    found = index.copies_of(photos / "0.png")
    assert (len(found), found[-1].key) == (1501, str(photos / "crop.jpg"))


def test_add_if_new_keeps_copies_out(index, photos):
    index.add(photos / "0.png")
    refused = index.add_if_new("upload", photos / "crop.jpg")
    assert (bool(refused), refused.copies[0].edits, len(index)) == (False, ("crop",), 1)
    assert index.add_if_new("upload", photos / "crop.jpg", level="same")
    assert index.add_if_new("other", scene(5)) == huesift.Admission(True, ())
    assert len(index) == 3


def test_many_copies_of_one_picture_make_one_group_with_linear_work(index, tmp_path, judged):
    image = scene(0, (120, 90))
    forms = image, ImageOps.mirror(image), image.crop((10, 5, 115, 85))
    for number in range(150):
        data = encode(forms[number % 3], "JPEG", quality=60 + number // 4, comment=str(number))
        (tmp_path / f"{number}.jpg").write_bytes(data)
    index.add(tmp_path.glob("*.jpg"))
    (group,) = index.duplicates()
    assert len(group.copies) == 149
    assert len(judged) < 6 * 150
    assert len(index.copies_of(image)) == 150


def test_invoices_match_only_their_own_copies(index, tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(24):
        (tmp_path / f"{seed}.png").write_bytes(member("invoice", seed))
    for seed in range(3):
        (tmp_path / f"{seed}.jpg").write_bytes(resave(member("invoice", seed), rng))
    index.add(tmp_path.glob("*.*g"))
    assert named(index.duplicates()) == {f"{seed}.png": {f"{seed}.jpg": "same"} for seed in range(3)}
    assert [copy.key for copy in index.copies_of(resave(member("invoice", 9), rng))] == [
        str(tmp_path / "9.png")
    ]


def test_repeated_thumbnails_get_a_bounded_number_of_alignments(index, monkeypatch):
    rng, sizes, check = np.random.default_rng(0), [], join.check_pairs
    monkeypatch.setattr(join, "check_pairs", lambda *args: sizes.append(len(args[1])) or check(*args))
    base = np.asarray(scene(0, (32, 32)).convert("L").convert("RGB")) // 2
    index.add((str(number), base + rng.integers(0, 2, base.shape, np.uint8)) for number in range(3000))
    assert index.duplicates() == []
    assert 0 < sum(sizes) < 60 * 3000


@pytest.mark.parametrize("seed", range(20))
def test_no_chain_joins_pictures_that_are_not_copies(seed):
    """Frames of a pan: each is a copy only of those within two steps."""
    rng = np.random.default_rng(seed)
    worth = rng.permutation(60) if seed else np.arange(60)

    def judge(pairs):
        return [Verdict("edited" if abs(a - b) <= 2 else "different", 1) for a, b, _ in pairs]

    pairs = [(int(a), int(a) + step, IDENTITY) for step in (1, 2, 3) for a in rng.permutation(60 - step)]
    referee = SimpleNamespace(
        judge=judge,
        joins=lambda verdict: verdict.is_copy,
        allows=lambda a, b: True,
        keeps_first=lambda a, b, _: worth[a] > worth[b],
    )
    clusters = cluster(pairs, referee)
    placed = [node for keeper, members in clusters.items() for node in (keeper, *members)]
    assert len(placed) == len(set(placed)) > 40
    assert all(
        abs(keeper - node) <= 2 and worth[keeper] > worth[node]
        for keeper in clusters
        for node in clusters[keeper]
    )


def test_a_deleted_reference_keeps_nothing_but_one_that_is_away_does(index, tmp_path):
    for side in ("old", "new"):
        (tmp_path / side).mkdir()
        scene(0).save(tmp_path / side / "0.png")
    scene(1).save(tmp_path / "old" / "1.png")
    index.add(tmp_path / "new")
    with huesift.Index.open(tmp_path / "archive", create=True) as archive:
        archive.add(tmp_path / "old")
        (tmp_path / "old").rename(tmp_path / "unmounted")
        assert named(index.duplicates(against=archive)) == {"0.png": {"0.png": "identical"}}
        (tmp_path / "unmounted").rename(tmp_path / "old")
        (tmp_path / "old" / "0.png").unlink()
        assert index.duplicates(against=archive) == []


def test_a_deleted_file_does_not_keep_an_upload_out(index, photos):
    index.add(photos)
    upload = (photos / "5.png").read_bytes()
    (photos / "5.png").unlink()
    admission = index.add_if_new("upload", upload)
    assert admission.added and [copy.kind for copy in admission.copies] == ["unverified"]


def test_a_mirror_image_is_found_among_many_resaves(index, tmp_path):
    source = scene(3)
    source.save(tmp_path / "0.png")
    for quality in range(60, 96, 4):
        source.save(tmp_path / f"{quality}.jpg", quality=quality)
    ImageOps.mirror(source).save(tmp_path / "mirror.jpg", quality=85)
    index.add(tmp_path)
    (copies,) = named(index.duplicates()).values()
    assert len(copies) == 10 and copies["mirror.jpg"] == "edited"


def test_a_member_that_is_better_than_its_keeper_takes_its_place():
    """0 beats 1 and 1 beats 2, but only 2 against 0 shows that 2 is the source."""

    def judge(links):
        return [Verdict("edited", 1, better=(a - b) // 2 if abs(a - b) == 2 else 0) for a, b, _ in links]

    referee = SimpleNamespace(
        judge=judge,
        joins=lambda verdict: True,
        allows=lambda a, b: True,
        keeps_first=lambda a, b, verdict: verdict.better > 0 if verdict.better else a < b,
    )
    clusters = cluster([(1, 2, IDENTITY), (0, 1, IDENTITY)], referee)
    assert {keeper: set(members) for keeper, members in clusters.items()} == {2: {0, 1}}


@pytest.mark.parametrize("error", [ValueError, TypeError, MemoryError, OSError])
def test_a_pair_that_raises_ends_nothing_and_is_not_remembered(index, photos, monkeypatch, caplog, error):
    index.add(photos)
    poison, judge = (photos / "mirror.jpg").read_bytes(), checking._judge

    def failing(first, second, *rest, **options):
        if poison in (first, second):
            raise error("no such sampling")
        return judge(first, second, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(checking, "_judge", failing)
        assert named(index.duplicates()) == {"0.png": FIRST}
        assert "unverified" in caplog.text
        assert [copy.kind for copy in index.copies_of(photos / "1.png")] == ["identical", "unverified"]
        assert "no such sampling" in huesift.compare(photos / "1.png", poison).reason
    assert named(index.duplicates()) == {"0.png": FIRST, "1.png": {"mirror.jpg": "edited"}}


def test_a_signature_that_raises_ends_nothing(index, monkeypatch):
    files = {f"{quality}": encode(scene(0, (120, 90)), "JPEG", quality=quality) for quality in range(80, 90)}
    index.add(files.items())
    signature = checking._signature
    with huesift.Index.open(index.path, loader=files.get) as loaded:
        with monkeypatch.context() as patch:
            patch.setattr(
                checking, "_signature", lambda data: 1 / 0 if data == files["83"] else signature(data)
            )
            (group,) = loaded.duplicates()
            assert {group.keep, *(copy.key for copy in group.copies)} >= set(files) - {"83"}
            assert [copy.key for copy in loaded.copies_of(files["80"]) if copy.kind == "unverified"] == ["83"]
        assert [len(group.copies) for group in loaded.duplicates()] == [9]


@needs_fork
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("room", [None, 200])
def test_a_sweep_survives_a_full_disk(index, photos, tmp_path, monkeypatch, room):
    """There is no room for a folder, or room for only some bytes of each file."""

    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    def sweep():
        import resource

        if room is None:
            monkeypatch.setattr("tempfile.mkdtemp", full)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        assert named(index.duplicates()) == {"0.png": FIRST, "1.png": {"mirror.jpg": "edited"}}

    with tarfile.open(tmp_path / "more.tar.gz", "w:gz") as archive:
        archive.add(photos / "mirror.jpg", "in/mirror.jpg")
    (photos / "mirror.jpg").unlink()
    index.add([photos, tmp_path / "more.tar.gz"])
    assert exit_code(forked(sweep)) == 0
    assert not list(index.path.glob("sweeps/work-*"))


def test_sweeps_lookups_admissions_and_comparisons_agree(tmp_path):
    rng, sources, uploads = np.random.default_rng(0), {}, {}
    for seed, name in enumerate(EDITS):
        sources[name] = encode(scene(seed, (320, 240)), "JPEG", quality=95)
        uploads[f"{name} copy"] = EDITS[name](scene(seed, (320, 240)), rng)
    for seed in range(8):  # a crowd, two copies from it, and a page that is new
        sources[f"invoice {seed}"] = member("invoice", seed)
    uploads |= {f"invoice {seed} copy": resave(member("invoice", seed), rng) for seed in (1, 5, 9)}
    uploads["unrelated copy"] = encode(scene(99))
    loader = (sources | uploads).get

    def facts(result):
        return result.kind, result.edits, pytest.approx(result.score, abs=0.01)

    with (
        huesift.Index.open(tmp_path / "old", create=True, loader=loader) as old,
        huesift.Index.open(tmp_path / "new", create=True, loader=loader) as new,
    ):
        old.add(sources.items())
        new.add(uploads.items())
        swept = {
            copy.key: (group.keep, copy) for group in new.duplicates(against=old) for copy in group.copies
        }
        assert len(uploads) - 5 <= len(swept) <= len(uploads) - 2
        for key, upload in uploads.items():
            found, admission = old.copies_of(upload), old.add_if_new(key, upload)
            assert (list(admission.copies), admission.added) == (found, key not in swept)
            old.remove([key])
            if key in swept:
                source, copy = swept[key]
                assert [(each.key, each.kind, each.edits, each.score) for each in found] == [
                    (source, *facts(copy))
                ]
                verdict = huesift.compare(sources[source], upload)
                assert (verdict.kind, verdict.edits, verdict.score) == facts(copy)
            elif (source := key.removesuffix(" copy")) in sources:
                assert not huesift.compare(sources[source], upload).is_copy


def test_a_change_anywhere_in_the_package_changes_the_fingerprint(tmp_path, monkeypatch):
    (tmp_path / "copies").mkdir()
    monkeypatch.setattr(memory, "__file__", str(tmp_path / "copies" / "memory.py"))
    seen = {memory.code_fingerprint.__wrapped__()}
    for name in ("new/deep/rule.py", "weights.npy", "copies/__pycache__/memory.pyc"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        seen.add(memory.code_fingerprint.__wrapped__())
    assert len(seen) == 3

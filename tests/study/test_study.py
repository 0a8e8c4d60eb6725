import colorsys
import csv
import io
import itertools
import json
import shutil
import tarfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from bench.retrieval import average_precision, by_number, searched
from huesift.cli import main
from huesift.describe.classes import Classes
from huesift.describe.voters import METHODS
from huesift.errors import InputError
from huesift.index import Index
from huesift.study import learning
from huesift.study.classify import vote
from huesift.study.equalise import circle_starts, class_shares, entropy, line_starts
from huesift.study.evaluation import Labelled, evaluate, run_experiment
from huesift.study.labels import read_labels
from huesift.study.thresholds import calibrate

COLOURS = {"blue": (40, 60, 200), "green": (30, 170, 60), "red": (210, 40, 30)}


def blotches(rng, colour=(128, 128, 128), spread=120):
    cells = np.clip(np.add(colour, rng.integers(-spread, spread + 1, (3, 3, 3))), 0, 255).astype(np.uint8)
    return np.asarray(Image.fromarray(cells).resize((64, 64), Image.Resampling.BILINEAR))


@pytest.fixture(scope="module")
def classed(tmp_path_factory):
    """Three classes of ten pictures."""
    root, rng = tmp_path_factory.mktemp("classed").resolve(), np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (root / name).mkdir()
        for number in range(10):
            Image.fromarray(blotches(rng, colour, 25)).save(root / name / f"{number}.png")
    return root


def run(*args, status=0):
    result = CliRunner().invoke(main, [str(arg) for arg in args])
    assert result.exit_code == status, result.output
    return result


def records(*args):
    return [json.loads(line) for line in run(*args, "--format", "jsonl").stdout.splitlines()]


# Learning


def test_entropy_of_the_papers_table_3():
    shares = np.array([11.03, 11.18, 12.43, 10.95, 11.73, 10.28, 10.94, 11.46, 10.00]) / 100
    assert entropy(shares) == pytest.approx(3.167, abs=5e-4)
    assert entropy([1, 0]) == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_circle_is_cut_where_entropy_is_highest(seed):
    rng, histogram = np.random.default_rng(seed), np.zeros(256, np.int64)
    levels = np.sort(rng.choice(256, 13, replace=False))
    histogram[levels] = rng.integers(1, 1000, 13)
    best = max(entropy(class_shares(histogram, starts)) for starts in itertools.combinations(levels, 4))
    starts = circle_starts(histogram, 4)
    assert entropy(class_shares(histogram, starts)) == pytest.approx(best)
    assert starts[0] == 0 or starts[0] > starts[-1]


@pytest.mark.parametrize(("level", "hues", "tones"), [(0, 1, 1), (0, 9, 3), (255, 64, 8), (100, 2, 2)])
def test_one_level_still_gives_valid_classes(level, hues, tones):
    histogram = np.bincount([level], minlength=256)
    classes = Classes(
        hue_starts=circle_starts(histogram, hues), lightness_starts=line_starts(histogram, tones)
    )
    assert (len(classes.hue_starts), len(classes.lightness_starts)) == (hues, tones)


def test_a_class_may_wrap_and_gray_counts_for_lightness_only():
    hues = [250, 251, 4, 5] + [80, 160] * 4
    flats = [
        np.full((8, 8, 3), np.multiply(colorsys.hsv_to_rgb((h + 0.5) / 256, 1, 1), 255).round(), np.uint8)
        for h in hues
    ]
    grays = [np.full((8, 8, 3), level, np.uint8) for level in (30, 220) * 12]
    learned = learning.learn(((str(n), image) for n, image in enumerate(flats + grays)), hues=3, workers=1)
    assert learned.classes.hue_starts == (205, 43, 120)
    assert learned.histograms.sum(axis=1).tolist() == [12 * 4096, 12 * 4096, 36 * 4096]
    assert learned.shares("lightness") == pytest.approx([1 / 3] * 3)
    with pytest.raises(InputError, match="every pixel is gray"):
        learning.learn([("a", grays[0])], workers=1)


def test_calibrated_thresholds_keep_that_share_of_other_pictures(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "SAMPLE", 120)
    rng = np.random.default_rng(1)
    seen, unseen = ([(str(n), blotches(rng)) for n in range(300)] for _ in range(2))
    learned = learning.learn(seen, keep_share=0.05, workers=2)
    assert learned.thresholds == learning.learn(seen[::-1], keep_share=0.05, workers=1).thresholds
    assert learned.thresholds.kept == pytest.approx(0.05, abs=1e-3)
    with Index.open(tmp_path, create=True, classes=learned.classes) as index:
        index.add(unseen)

        def kept(found):
            limits = {
                "hue_min": found.hue_min,
                "hue_max": found.hue_max,
                "qualifier_min": found.qualifier_min,
            }
            return np.mean([len(index.prefilter(image, **limits)) - 1 for _, image in unseen]) / 299

        assert kept(learned.thresholds) == pytest.approx(0.05, rel=0.3)
        assert kept(calibrate(index.vectors("hue"), index.vectors("qualifier"), 0.02)) == pytest.approx(
            0.02, rel=0.01
        )


def test_gray_pictures_do_not_drive_the_thresholds_to_nothing():
    rng = np.random.default_rng(2)
    hues = np.r_[rng.dirichlet(np.ones(10), 80), np.eye(10)[[9] * 20]]
    found = calibrate(hues, rng.dirichlet(np.ones(9), 100), 0.02)
    assert found.hue_min > 1e-3
    assert found.kept == pytest.approx(190 / 4950 + 0.01, abs=1e-3)
    with pytest.raises(InputError, match="more colour images"):
        calibrate(hues[:3], hues[:3], 0.001)


def test_learn_writes_classes_that_describe_takes(classed, tmp_path):
    out, plot = tmp_path / "classes.json", tmp_path / "hues.png"
    result = run(
        "learn",
        classed,
        "--out",
        out,
        "--hue-classes",
        3,
        "--plot",
        plot,
        "--keep-share",
        0.1,
        "--workers",
        2,
    )
    saved = json.loads(out.read_text())
    assert saved["hue_shares"] == pytest.approx([1 / 3] * 3)
    assert set(saved["thresholds"]) == {"hue_min", "hue_max", "qualifier_min"}
    assert "hue entropy 1.585 bits" in result.stderr
    assert Image.open(plot).width > 1000
    assert records("describe", classed / "red/0.png", "--classes", out)[0]["hue"] == [1, 0, 0, 0]


def test_learn_refuses_before_it_overwrites(classed, tmp_path):
    assert "would be overwritten" in run("learn", classed, "--out", classed / "red/0.png", status=2).stderr
    assert "no readable image" in run("learn", tmp_path, "--out", tmp_path / "c.json", status=1).stderr
    assert not (tmp_path / "c.json").exists()


def test_describe_prints_each_format_and_goes_on_past_bad_files(classed):
    image, absent = classed / "green/0.png", classed / "absent.png"
    (record,) = records("describe", absent, image, "--classes", "static")
    assert record["path"] == str(image)
    assert (record["hue"][3], len(record["hue"]), sum(record["qualifier"])) == (1, 10, 1)
    *table, colours = run("describe", image).stdout.splitlines()
    assert "green" in colours
    assert [line.split()[0] for line in table[-2:]] == ["gray", "Q"]
    assert table[8].split()[::10] == ["56-141", "100.00"]
    header, row = csv.reader(io.StringIO(run("describe", image, "--format", "csv").stdout))
    assert dict(zip(header, row, strict=True))["h6"] == "1.0"
    assert "absent.png" in run("describe", absent, status=1).stderr


# Voting


def test_votes_and_their_ties():
    assert vote(["abb"], "rgb") == [("b", pytest.approx(2 / 3)), ("a", pytest.approx(1 / 3))]
    assert vote(["abb"], "default")[0][0] == "a"
    assert vote(["abba"], "rgb")[0][0] == "a"
    # Most neighbours are of class a, but two of the three voters put it last.
    assert vote(["aaaaaaa", "bbbccad", "bbbccad"], "borda")[0][0] == "b"
    assert vote(["aa", "aa", "aa"], "borda") == [("a", 1.0)]


@pytest.mark.parametrize("method", ["default", "borda", "hsv"])
def test_classify_goes_by_folder_names(classed, tmp_path, method):
    query = tmp_path / "query.png"
    Image.fromarray(blotches(np.random.default_rng(5), COLOURS["green"], 25)).save(query)
    with Index.open(tmp_path / "index", create=True) as index:
        index.add([classed])
    (record,) = records("classify", query, "--index", tmp_path / "index", "--method", method)
    assert (record["query"], record["label"], record["ranking"][0]["label"]) == (str(query), "green", "green")


def test_a_callers_key_names_no_folder_and_unlabelled_rows_do_not_vote(tmp_path):
    rng = np.random.default_rng(6)
    with Index.open(tmp_path, create=True) as index:
        index.add((f"uploads/{n}.png", blotches(rng, COLOURS["red"], 25)) for n in range(40))
        query = blotches(rng, COLOURS["red"], 25)
        with pytest.raises(InputError, match="no image in the index has a label"):
            index.classify(query)
        index.add([("far", blotches(rng, COLOURS["blue"], 25))], labels={"far": "sea"})
        assert index.classify(query, k=2).label == "sea"


def test_labels_that_differ_only_in_case_are_refused(classed, tmp_path):
    cause = "'(Red|red)' and '(Red|red)' differ only in letter case"
    shutil.copytree(classed / "red", tmp_path / "a" / "Red")
    with Index.open(tmp_path / "index", create=True) as index:
        with pytest.raises(InputError, match=cause):
            index.add([classed], labels={classed / "red" / "0.png": "red", classed / "red" / "1.png": "Red"})
        assert not len(index)
        index.add([classed, tmp_path / "a"])
        with pytest.raises(InputError, match=cause):
            index.classify(classed / "red" / "0.png")
    with tarfile.open(tmp_path / "set.tar", "w") as archive:  # a disk may not hold both names
        for name in ("red", "Red"):
            archive.add(classed / "red", name)
    with pytest.raises(InputError, match=cause):
        evaluate(tmp_path / "set.tar", workers=1)


# Evaluating


def test_evaluate_reports_every_method(classed):
    found = {record["method"]: record for record in records("evaluate", classed, "-k", 3)}
    assert tuple(found) == METHODS
    borda = found["borda"]
    assert (borda["train"], borda["test"], borda["labels"]) == (21, 9, list(COLOURS))
    assert borda["accuracy"] == found["hue"]["map"] == 1
    assert np.trace(borda["confusion"]) == 9
    assert found["edges"]["map"] < 0.9
    assert "precision  recall" in run("evaluate", classed).stdout


def test_evaluate_is_seeded_and_takes_a_folder_a_file_or_an_archive(classed, tmp_path):
    listed = [f"{path},{path.parent.name}\n" for path in classed.glob("*/*.png")]
    (tmp_path / "labels.csv").write_text("".join(listed) + "gone.png,red\n")
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        archive.add(classed, "set")
    results = [
        evaluate(source, workers=1) for source in (classed, tmp_path / "labels.csv", tmp_path / "set.tar")
    ]
    results.append(evaluate(classed, seed=1, workers=2))
    scores = [[each.mean_average_precision for each in result.methods.values()] for result in results]
    assert scores[0] == scores[1] == scores[2] != scores[3]
    assert [each.key for each in results[1].skipped] == [str(tmp_path / "gone.png")]
    with pytest.raises(InputError, match="one sub-folder for each class"):
        evaluate(classed / "red", workers=1)
    with pytest.raises(InputError, match="5,000 classes"):
        run_experiment(Labelled(np.empty(0), list(map(str, range(5000)))))


def test_evaluate_measures_what_search_returns(tmp_path):
    rng, files = np.random.default_rng(7), []
    for number in range(24):
        path = tmp_path / "set" / str(number % 3) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blotches(rng, (100 + 30 * (number % 3), 128, 128))).save(path)
        files.append((path, path.parent.name))
    scores = evaluate(tmp_path / "set", methods=["default"], k=4, leave_one_out=True, workers=1).methods[
        "default"
    ]
    with Index.open(tmp_path / "index", create=True) as index:
        index.add([tmp_path / "set"])
        right = searched(index, files)
    assert scores.mean_average_precision == pytest.approx(average_precision(right))
    assert (scores.precision_at_k, scores.nearest_error) == pytest.approx(
        (right[:, :4].mean(), 1 - right[:, 0].mean())
    )
    assert scores.recall == pytest.approx(scores.confusion.diagonal() / 8)


def test_the_default_ranking_on_wang(images, tmp_path):
    files = by_number(images / "wang", 100)
    with Index.open(tmp_path, create=True) as index:
        index.add([images / "wang"])
        right = searched(index, files)
        assert all(index.search(path, k=1)[0].key == str(path) for path, _ in files[::20])
        assert average_precision(searched(index, files, gray=True)[::5]) > 0.4
    assert average_precision(right) >= 0.60
    assert 1 - right[:, 0].mean() <= 0.11


def test_other_shots_rank_no_lower_than_by_the_hsv_histogram(images, tmp_path):
    (tmp_path / "labels.csv").write_text(
        "".join(f"{path},{label}\n" for path, label in by_number(images / "shots", 4))
    )
    scores = evaluate(tmp_path / "labels.csv", k=3, leave_one_out=True, workers=1).methods
    assert scores["default"].precision_at_k >= scores["hsv-bhattacharyya"].precision_at_k


# Label files


@pytest.mark.parametrize(
    "text",
    [
        'a.jpg,cat\n"sub/b, c.png",big dog\n',
        'path,label\r\na.jpg,cat\r\n"sub/b, c.png",big dog',
        "\ufeffsep=;\nFile name;Class\na.jpg;cat\nsub/b, c.png;big dog\n",
        "My labels\t\t\n\t\t\nid\tCategory\tImage\n1\tcat\ta.jpg\n\t\t\n2\tbig\u00a0dog \tsub\\b, c.png\n",
        'Art,Datei\rcat,./a.jpg\rbig dog, "sub/b, c.png"\rcat,a.jpg\r',
        ',path,label,\n,a.jpg,cat,\n,path,label,\n,"sub/b, c.png",big dog,\n,later.jpg,,\n',
    ],
)
def test_label_files_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    expected = {str(tmp_path / "a.jpg"): "cat", str(tmp_path / "sub/b, c.png"): "big dog"}
    assert read_labels(tmp_path / "labels.csv") == expected


def test_urls_and_archive_members_keep_their_form(tmp_path):
    (tmp_path / "labels.csv").write_text("s3://bucket//a.jpg,007\nset.tar::./x//b.jpg,=1+1\n")
    expected = {"s3://bucket//a.jpg": "007", f"{tmp_path / 'set.tar'}::./x//b.jpg": "=1+1"}
    assert read_labels(tmp_path / "labels.csv") == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a.jpg,cat\nb.jpg,café\n".encode("cp1252"), "line 2 is not UTF-8"),
        ("a.jpg,cat\n".encode("utf-16"), "CSV UTF-8"),
        ("a.jpg,cat\n".encode("utf-16-le"), "CSV UTF-8"),
        (b"a.jpg,cat\na.jpg,dog\n", "line 2: a.jpg is both"),
        (b"a.jpg,cat,indoors\n", "3 columns"),
        (b"path,label\na.jpg,cat, big\n", "line 2 has more cells"),
        (b"path,class,tag\na.jpg,cat,indoors\n", "both 'class' and 'tag'"),
        (b'path,label\na.jpg,"cat\nb.jpg,dog\n', "close its quotes"),
        (b"path,label\n", "add some"),
        (b"a.jpg,cat\nb.jpg,cat.\n", "a final dot"),
        ("a.jpg,cat\nb.jpg,\uff43at\n".encode(), "the form of their letters"),
        ("a.jpg,été\nb.jpg,ÉTÉ\n".encode(), "'été' and 'ÉTÉ' differ only in letter case"),
        (b"", "header path,label"),
    ],
)
def test_a_label_file_that_cannot_be_read_names_the_cause(tmp_path, data, cause):
    (tmp_path / "labels.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels.csv")

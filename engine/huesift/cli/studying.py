"""`huesift classify` and `huesift evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import huesift
from huesift.cli.describing import classes_option
from huesift.cli.finding import METHODS_HELP, Method, method_option
from huesift.cli.options import folder_options, format_option, index_option, make_workers, workers_option
from huesift.cli.output import counted, emit, progress_bars, report_skipped, say

#: The methods whose classes a table shows, when none was named: ours and the paper's.
_DETAILED = ("default", "borda")
#: With more classes than this, a confusion matrix is too wide for a terminal.
_WIDEST_MATRIX = 20
_SUMMARY = ("method", "accuracy", "map", "precision_at_k", "nearest_error")

neighbours_option = click.option(
    "-k", type=click.IntRange(min=1), default=10, show_default=True, help="Neighbours that vote."
)


@click.command()
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@index_option
@neighbours_option
@method_option
@format_option
@workers_option
def classify(
    images: tuple[str, ...],
    index_path: Path,
    k: int,
    method: "huesift.Method",
    output_format: str,
    workers: int | None,
) -> None:
    """Label images by the vote of their neighbours in an index.

    An indexed image has the label that `huesift index --labels` gave it, or else the name of its folder.

    \b
    Examples:
      huesift index flowers/ --index flowers.huesift
      huesift classify new.jpg --index flowers.huesift
      huesift classify *.jpg --index flowers.huesift --method borda --format csv
    """
    from huesift.cli.queries import query_batches

    with make_workers(workers) as pool, huesift.Index.open(index_path, workers=pool) as index:
        answers = (
            each
            for paths, queries in query_batches(images, index.classes, pool)
            for each in zip(paths, index.classify_many(queries, k=k, method=method), strict=True)
        )
        emit(
            (
                {
                    "query": path,
                    "label": answer.label,
                    "score": answer.score,
                    "ranking": [{"label": label, "score": score} for label, score in answer.ranking],
                }
                for path, answer in answers
            ),
            output_format,
            columns=["label", "score", "query"],
            rows=lambda record: [(record["label"], record["score"], record["query"])],
        )


@click.command()
@click.argument("source", metavar="FOLDER_OR_CSV")
@click.option(
    "--method",
    "methods",
    type=Method(),
    multiple=True,
    help=f"{METHODS_HELP} May be repeated.  [default: all]",
)
@neighbours_option
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seed of the shuffle.")
@click.option("--leave-one-out", is_flag=True, help="Rank each image against all the others, with no split.")
@classes_option
@folder_options
@format_option
@workers_option
def evaluate(
    source: str,
    methods: tuple[str, ...],
    k: int,
    seed: int,
    leave_one_out: bool,
    classes_name: str,
    exclude: tuple[str, ...],
    min_size: int,
    output_format: str,
    workers: int | None,
) -> None:
    """Score each ranking on labelled images: 30% of them are queries against the other 70%.

    Give a folder with one sub-folder for each class, or a CSV file with a path and a label on each row.

    \b
    Examples:
      huesift evaluate flowers/
      huesift evaluate labels.csv --method borda -k 5 --format jsonl
    """
    classes = huesift.Classes.load(classes_name)
    with make_workers(workers) as pool, progress_bars() as progress:
        result = huesift.evaluate(
            source,
            methods=methods or huesift.METHODS,
            k=k,
            seed=seed,
            leave_one_out=leave_one_out,
            classes=classes,
            exclude=exclude,
            min_size=min_size,
            workers=pool,
            progress=progress,
        )
    report_skipped(result.skipped)
    records = list(_records(result))
    emit(records, output_format, columns=_SUMMARY, rows=lambda record: [[record[name] for name in _SUMMARY]])
    for record in records:
        if output_format == "table" and record["method"] in (methods or _DETAILED):
            _print_classes(record)
    say(
        f"{counted(result.test, 'query', 'queries')} against {counted(result.train, 'image')} in "
        f"{len(result.labels):,} classes, k = {result.k}, {len(result.skipped):,} skipped"
    )


def _records(result: "huesift.Evaluation") -> Iterator[dict[str, Any]]:
    for method, scores in result.methods.items():
        yield {
            "method": method,
            "accuracy": scores.accuracy,
            "map": scores.mean_average_precision,
            "precision_at_k": scores.precision_at_k,
            "nearest_error": scores.nearest_error,
            "k": result.k,
            "train": result.train,
            "test": result.test,
            "labels": result.labels,
            "precision": scores.precision.tolist(),
            "recall": scores.recall.tolist(),
            "confusion": scores.confusion.tolist(),
        }


def _print_classes(record: dict[str, Any]) -> None:
    shown = len(record["labels"]) if len(record["labels"]) <= _WIDEST_MATRIX else 0
    matrix = (
        "the confusion matrix (true class by given class)"
        if shown
        else "--format jsonl has the confusion matrix"
    )
    print(f"\n{record['method']}: each class; {matrix}")
    classes = enumerate(
        zip(*(record[name] for name in ("labels", "precision", "recall", "confusion")), strict=True), 1
    )
    emit(
        [record],
        "table",
        columns=["", "class", "precision", "recall", *map(str, range(1, shown + 1))],
        rows=lambda _: ((number, *each, *given[:shown]) for number, (*each, given) in classes),
    )


COMMANDS = [classify, evaluate]

"""The commands. Each imports what it needs, so that `--help` answers at once."""

import atexit
import enum
import gc
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from dnnuo_cli.console import in_options, interrupt, messages, quietly

app = typer.Typer(
    help="Train a classifier from a few labels and many unlabelled rows, and serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A model folder, or one version in it.")
]
_DATA = "A table (CSV, TSV, JSON Lines, Parquet, xlsx), an .npz, or a folder of images."
Data = Annotated[Path, typer.Argument(help=_DATA)]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A table's label column.")
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook.")
]


TextColumns = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Read this column as text. May be repeated."),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Leave this column out. May be repeated."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN", help="Use this column, though it looks like an identifier."
    ),
]
Backbone = Annotated[
    str,
    typer.Option(
        metavar="NAME|FILE|none",
        help=(
            "A pretrained encoder: a preset such as hf://facebook/dinov2-small, or "
            "a .keras model that takes raw values."
        ),
    ),
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="One seed, one result.")
]
Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV here.")]


class Format(enum.StrEnum):
    onnx = "onnx"
    litert = "litert"
    saved_model = "saved_model"


@app.command()
def train(
    data: Annotated[
        Path | None,
        typer.Argument(help=f"{_DATA} By default, digits with 5 labels a class."),
    ] = None,
    label: Label = None,
    text_column: TextColumns = None,
    ignore: Ignore = None,
    keep: Keep = None,
    sheet: Sheet = None,
    recipe: Annotated[
        str, typer.Option(metavar="NAME", help="See `dnnuo recipes`.")
    ] = "auto",
    backbone: Backbone = "auto",
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Do not fine-tune a .keras backbone.")
    ] = False,
    small: Annotated[
        bool,
        typer.Option("--small", help="Save a small network in the encoder's place."),
    ] = False,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Override the recipe's.")
    ] = None,
    seed: Seed = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder.")] = Path(
        "saved_models/model"
    ),
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue an interrupted run.")
    ] = False,
    cross_validate: Annotated[
        bool,
        typer.Option(
            "--cross-validate", help="Train five more times, to test on each label."
        ),
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page on how it went."),
    ] = None,
) -> None:
    """Train a model, and add it to DIR as the next version."""
    with quietly():
        import dnnuo_tf as dn
        from dnnuo_tf.reporting import bars, files
        from dnnuo_tf.reporting.report import render_report
        from dnnuo_tf.serving.versions import check_destination
        from dnnuo_tf.training import runs

        check_destination(out)
        if report:
            files.check_report_path(report, out)
        with dn.training.distribution_scope(runs.is_large(recipe, backbone, freeze)):
            examples = (
                dn.data.digits(seed=seed)
                if data is None
                else dn.data.read_examples(
                    data,
                    label=label,
                    text_columns=text_column or (),
                    ignore=ignore or (),
                    sheet=sheet,
                    image_shape=runs.image_shape(recipe),
                )
            )
            run = runs.run(
                examples.numbered(),
                out,
                recipe=recipe,
                backbone=runs.open_backbone(backbone, freeze),
                small=small,
                keep=keep or (),
                epochs=epochs,
                seed=seed,
                resume=resume,
                cross_validate=cross_validate,
                announce=lambda summary: messages.print(in_options(str(summary))),
                progress=bars.TrainingBar,
            )
        scores = run.scores()
        print(*scores or [run.estimate()], sep="\n")
        if run.version:
            print(f"Saved {run.version}")
        if run.version and report:
            page = render_report(run.classifier, examples.x, examples.places(), scores)
            report.write_text(page, "utf-8")
            print(f"Wrote {report}")


@app.command()
def suggest(
    data: Data,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows.")] = 20,
    out: Csv = None,
    label: Label = None,
    text_column: TextColumns = None,
    ignore: Ignore = None,
    keep: Keep = None,
    sheet: Sheet = None,
    backbone: Backbone = "auto",
    seed: Seed = 0,
) -> None:
    """Write the rows to label next as CSV. DATA need have no label yet."""
    with quietly():
        import dnnuo_tf as dn
        from dnnuo_tf.data.csv_output import write_csv
        from dnnuo_tf.reporting.answers import suggestion_table
        from dnnuo_tf.training import suggesting

        if out and out.exists():
            raise FileExistsError(
                f"{out} exists, and may hold your labels; choose another name."
            )
        examples = dn.data.read_examples(
            data,
            label=label,
            text_columns=text_column or (),
            ignore=ignore or (),
            sheet=sheet,
            need_labels=None,
        ).numbered()
        guesses = suggesting.suggest(
            examples.x, examples.y, count, seed, backbone, keep or ()
        )
        write_csv(suggestion_table(guesses, examples), out or sys.stdout)


@app.command()
def predict(
    folder: Folder,
    data: Data,
    out: Csv = None,
    fill: Annotated[
        bool,
        typer.Option(
            "--fill", help="Write your own table, with the answers beside it."
        ),
    ] = False,
    sheet: Sheet = None,
) -> None:
    """Write each row's prediction and confidence as CSV, in the rows' order."""
    with quietly():
        from dnnuo_tf.data.csv_output import write_csv
        from dnnuo_tf.reporting.answers import answer_table, check_replaceable
        from dnnuo_tf.serving import Classifier
        from dnnuo_tf.training.scoring import read_for

        classifier = Classifier.load(folder)
        examples = read_for(classifier, data, sheet=sheet, need_labels=False)
        table = answer_table(classifier.predict(examples.x), examples, fill)
        if out:
            check_replaceable(out, table)
        write_csv(table, out or sys.stdout)


@app.command()
def evaluate(
    folder: Folder, data: Data, label: Label = None, sheet: Sheet = None
) -> None:
    """Print the accuracy on the labelled rows of DATA, or of its test set."""
    with quietly():
        from dnnuo_tf.serving import Classifier
        from dnnuo_tf.training.scoring import read_for, score

        classifier = Classifier.load(folder)
        examples = read_for(classifier, data, label, sheet=sheet)
        print(score(classifier, examples.x, examples.y))


@app.command()
def export(
    folder: Folder,
    out: Annotated[
        Path, typer.Option(help="The file, or for saved_model a model folder.")
    ],
    format: Annotated[
        Format, typer.Option(help="ONNX and LiteRT need their extras.")
    ] = Format.saved_model,
) -> None:
    """Write a trained model for another runtime, or into another model folder."""
    with quietly():
        from dnnuo_tf.serving import Classifier

        print(f"Saved {Classifier.load(folder).export(out, format.value)}")


@app.command()
def recipes() -> None:
    """List the recipes."""
    with quietly():
        from dnnuo_tf.training import list_recipes

    for name, description in list_recipes().items():
        print(f"{name:20} {description}")


def main() -> None:
    # TensorFlow makes millions of lasting objects. By default Python spends seconds
    # searching them for garbage, and again as it exits.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    signal.signal(signal.SIGINT, interrupt)
    app()

"""The commands. Each imports what it needs, so that `--help` answers at once."""

import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from dnnuo_cli.console import in_options, messages, progress_bar, quietly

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
    text_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Read this column as text, not as numbers. May be repeated.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave this column out. May be repeated."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Use this column, though it looks like an identifier.",
        ),
    ] = None,
    sheet: Sheet = None,
    recipe: Annotated[
        str, typer.Option(metavar="NAME", help="See `dnnuo recipes`.")
    ] = "auto",
    backbone: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.keras", help="A pretrained model that takes raw values."
        ),
    ] = None,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Do not fine-tune the backbone.")
    ] = False,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Override the recipe's.")
    ] = None,
    seed: Annotated[
        int,
        typer.Option(min=0, max=2**31 - 1, metavar="N", help="One seed, one result."),
    ] = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder.")] = Path(
        "saved_models/model"
    ),
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue an interrupted run.")
    ] = False,
    cross_validate: Annotated[
        bool,
        typer.Option(
            "--cross-validate", help="Estimate accuracy from the labels themselves."
        ),
    ] = False,
) -> None:
    """Train a model, and add it to DIR as the next version."""
    with quietly():
        import dnnuo_tf as dn
        from dnnuo_tf.serving.folder import load_keras_file
        from dnnuo_tf.serving.versions import check_destination
        from dnnuo_tf.training import runs

        check_destination(out)
        with dn.training.distribution_scope():
            pretrained = backbone and load_keras_file(backbone)
            if pretrained and freeze:
                pretrained.trainable = False
            examples = (
                dn.data.digits(seed=seed)
                if data is None
                else dn.data.read_examples(
                    data,
                    label=label,
                    text_columns=text_column or (),
                    ignore=ignore or (),
                    sheet=sheet,
                    image_shape=runs.image_shape(recipe, pretrained),
                )
            )
            run = runs.run(
                examples,
                out,
                recipe=recipe,
                backbone=pretrained,
                keep=keep or (),
                epochs=epochs,
                seed=seed,
                resume=resume,
                cross_validate=cross_validate,
                announce=lambda summary: messages.print(in_options(str(summary))),
                progress=progress_bar,
            )
    estimates = {
        "Test set": run.test,
        "Cross-validation on the labels": run.cross_validation,
    }
    for name, found in estimates.items():
        if found:
            print(f"{name}, with unlabelled rows: {found.score}")
        if found and found.labels_only:
            print(f"{name}, labels only: {found.labels_only}")
    if not any(estimates.values()):
        messages.print(
            "No test set, so no accuracy; --cross-validate gives an estimate."
        )
    if run.version:
        print(f"Saved {run.version}")


@app.command()
def predict(
    folder: Folder,
    data: Data,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV here.")
    ] = None,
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
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    app()

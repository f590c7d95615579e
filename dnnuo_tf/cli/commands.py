"""The commands. Each imports what it needs, so that `--help` answers at once."""

import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from dnnuo_tf.cli.console import messages, progress_bar, quietly

app = typer.Typer(
    help="Train a classifier from a few labels and many unlabelled rows, and serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="A model folder, or one version in it.")
]
_DATA = "An .npz, CSV, TSV, Parquet or xlsx file, or a folder of images."
Data = Annotated[Path, typer.Argument(help=_DATA)]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="A table's label column.")
]
_ESTIMATES = {"test": "Test set", "cross_validation": "Cross-validation on the labels"}


class Format(enum.StrEnum):
    onnx = "onnx"
    litert = "litert"
    saved_model = "saved_model"


def _score(correct: int, rows: int) -> str:
    share = correct / rows
    return f"accuracy {share:.2%}, error {1 - share:.2%} ({correct} of {rows} right)"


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
            metavar="COLUMN", help="Read this column as text. May be repeated."
        ),
    ] = None,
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
        from dnnuo_tf.training.job import Job

        version, figures = Job(
            data=data,
            out=out,
            recipe=recipe,
            label=label,
            text_columns=tuple(text_column or ()),
            backbone=backbone,
            freeze=freeze,
            epochs=epochs,
            seed=seed,
            resume=resume,
            cross_validate=cross_validate,
            progress=progress_bar,
        ).run()
    for estimate, scores in figures.items():
        for name, score in scores.items():
            print(f"{_ESTIMATES[estimate]}, {name}: {_score(**score)}")
    if not figures:
        messages.print(
            "No test set, so no accuracy; --cross-validate gives an estimate."
        )
    if version:
        print(f"Saved {version}")


@app.command()
def predict(
    folder: Folder,
    data: Data,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV here.")
    ] = None,
) -> None:
    """Write each row's prediction and confidence as CSV, in the rows' order."""
    with quietly():
        from dnnuo_tf.data.tables import write_csv
        from dnnuo_tf.serving import Classifier

        if out and out.exists() and data.exists() and out.samefile(data):
            raise ValueError(f"--out would overwrite the data, {data}.")
        classifier = Classifier.load(folder)
        write_csv(
            classifier.predict(classifier.read(data, labels=False).x), out or sys.stdout
        )


@app.command()
def evaluate(folder: Folder, data: Data, label: Label = None) -> None:
    """Print the accuracy on the labelled rows of DATA, or of its test set."""
    with quietly():
        from dnnuo_tf.serving import Classifier

        classifier = Classifier.load(folder)
        print(
            _score(
                *classifier.count_correct(
                    classifier.read(data, labels=True, label=label)
                )
            )
        )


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

"""Where output may be written."""

from pathlib import Path

from dnnuo_tf.reporting.report import MARK


def _check_outside_models(path: Path, model_folder: Path) -> None:
    """A model folder gets shared, so no file of the user's rows may lie in it."""
    for parent in path.resolve().parents:
        holds_versions = any(parent.glob("[0-9]*/saved_model.pb"))
        if holds_versions or parent == model_folder.resolve():
            raise ValueError(
                f"{path} would hold your rows, and so may not be in the model "
                f"folder {parent}."
            )


def check_report_path(path: Path, model_folder: Path) -> None:
    _check_outside_models(path, model_folder)
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"{path.parent}: no such folder.")
    if path.exists():
        with path.open("rb") as file:
            if MARK.encode() not in file.read(1000):
                raise FileExistsError(
                    f"{path} exists and is not an earlier report; choose another name."
                )

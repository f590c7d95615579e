"""The files of one version in a model folder."""

import importlib.metadata
import json
from pathlib import Path
from typing import Any

from dnnuo_tf.serving.versions import RECORD

FORMAT_VERSION = 2
_LIBRARIES = ("dnnuo-tf", "keras", "keras-hub", "tensorflow", "numpy", "scikit-learn")


def write_record(path: Path, entries: dict[str, Any]) -> None:
    versions = {
        found.name: found.version
        for name in _LIBRARIES
        for found in importlib.metadata.distributions(name=name)
    }
    record = {"format": FORMAT_VERSION, **entries, "versions": versions}
    text = json.dumps(record, indent=2, ensure_ascii=False)
    (path / RECORD).write_text(text + "\n", "utf-8")


def read_record(path: Path) -> dict[str, Any]:
    """Returns a version's record, in the present format."""
    record = json.loads((path / RECORD).read_text("utf-8"))
    if record["format"] > FORMAT_VERSION:
        raise ValueError("it was written by a newer dnnuo-tf")
    return _from_format_1(record) if record["format"] == 1 else record


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only numbers and categories, and left no column out."""
    encoders = {
        name: {"kind": "Numbers"}
        if known is None
        else {"kind": "Categories", "known": known}
        for name, known in (record["columns"] or {}).items()
    }
    return {**record, "encoders": encoders, "left_out": {}, "array": {}}

"""What was understood of the data, to be read before training."""

import dataclasses
import itertools
import textwrap
from typing import Any, Self

from dnnuo_tf.data.labels import Labels
from dnnuo_tf.data.messages import spell
from dnnuo_tf.inputs import Prepared
from dnnuo_tf.training.strategy import describe_device

_LISTED = 20


@dataclasses.dataclass(frozen=True)
class Summary:
    """Says how the data was read; `print` shows it.

    Attributes:
        rows: How many rows there are.
        classes: The classes.
        label_counts: How many rows have each one as their label.
        inputs: For each column, how it is treated or why it is left out.
        device: What trains the model.
        remarks: Anything else, such as what in a file was passed over.
    """

    rows: int
    classes: list[Any]
    label_counts: list[int]
    inputs: dict[str, str]
    device: str
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, labels: Labels, inputs: Prepared) -> Self:
        count = inputs.x.shape[0] if hasattr(inputs.x, "shape") else len(inputs.x)
        if count != len(labels.numbers):
            raise ValueError(
                f"There are {count:,} rows, but {len(labels.numbers):,} labels."
            )
        described = inputs.encoder.describe()
        if inputs.descriptor:
            described["each row"] += f": {inputs.descriptor.summary}"
        return cls(
            count, labels.classes, labels.counts.tolist(), described, describe_device()
        )

    def __str__(self) -> str:
        counted = [
            f"{c!r} ({n:,})"
            for c, n in zip(self.classes, self.label_counts, strict=True)
        ]
        if len(counted) > _LISTED:
            low, high = min(self.label_counts), max(self.label_counts)
            counted[_LISTED:] = [
                f"and {len(counted) - _LISTED:,} more (fewest {low}, most {high})"
            ]
        lines = [
            f"Rows: {self.rows:,}, of which {sum(self.label_counts):,} have a label",
            textwrap.fill(
                f"Classes, with their labels: {', '.join(counted)}",
                100,
                subsequent_indent="  ",
            ),
            "Inputs:",
        ]
        by_treatment = sorted(
            self.inputs,
            key=lambda name: (self.inputs[name].startswith("left"), self.inputs[name]),
        )
        for treatment, names in itertools.groupby(by_treatment, self.inputs.get):
            lines.append(f"  {spell([*names], _LISTED)}: {treatment}")
        return "\n".join([*lines, *self.remarks, f"Device: {self.device}"])

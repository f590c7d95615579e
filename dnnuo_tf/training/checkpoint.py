"""One atomic checkpoint a run, from which it continues as if unbroken."""

import contextlib
import os
import secrets
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.layers import SpectralTarget
from dnnuo_tf.models.callbacks import DataCallback
from dnnuo_tf.training.digests import run_digests
from dnnuo_tf.training.strategy import is_chief

FORMAT_VERSION = 2


class Checkpoint(DataCallback):
    """Saves the whole training state after each epoch, and resumes from it.

    The state holds the weights, the optimiser with its step count, the noise
    generators and the order of rows. The file is replaced atomically, so a
    kill at any moment leaves a whole one. It is named after a digest of the
    data and the settings, so one run never takes up or overwrites another's.
    Call `delete` once the model is safely exported.

    Args:
        folder: Where to keep the file.
        resume: Whether to continue from this run's checkpoint, if there is one.
            If the folder holds only other runs' checkpoints, `fit` raises.
        settings: Anything else that tells runs apart, as JSON data.
        name: The start of the file's name; give each stage of a run its own.
    """

    def __init__(
        self,
        folder: str | Path,
        resume: bool = True,
        settings: Any = None,
        name: str = "checkpoint",
    ) -> None:
        super().__init__()
        self.folder, self.resume, self.settings = Path(folder), resume, settings
        self.name = name
        self.path: Path | None = None
        self._paths: list[Path] = []

    def before_fit(self, data: FitData, initial_epoch: int, epochs: int) -> int:
        if not self.model.optimizer.built:
            self.model.optimizer.build(self.model.trainable_variables)
        digests = run_digests(self.model, data, epochs, self.settings)
        paths = (self.folder / f"{self.name}-{digest}.npz" for digest in digests)
        self.path, self._saved_epochs = next(paths), 0
        others = sorted(set(self.folder.glob(f"{self.name}-*.npz")) - {self.path})
        # Each older name costs a pass of the hash over all the data.
        self._paths = [self.path, *(paths if others else ())]
        source = next((path for path in self._paths if path.exists()), None)
        if source is None:
            if self.resume and others:
                raise ValueError(
                    f"Cannot resume: {others[0]} is from a run with other data or "
                    "settings. Repeat that run's, or start anew without resuming."
                )
            return initial_epoch
        try:
            with np.load(source, allow_pickle=False) as saved:
                self._saved_epochs = int(saved["epochs"])
                if not self.resume:
                    return initial_epoch
                values = [saved[f"arr_{i}"] for i in range(len(self._variables()))]
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"{source} is damaged; delete it to start anew."
            ) from error
        # In format 1 a spectral target's anchors were rows; `fit` has made new ones.
        target: Any = getattr(self.model, "target", None)
        outdated = source != self.path and isinstance(target, SpectralTarget)
        skipped = {id(variable) for variable in (target.variables if outdated else ())}
        for variable, value in zip(self._variables(), values, strict=True):
            if id(variable) not in skipped:
                variable.assign(value)
        return self._saved_epochs

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if epoch < self._saved_epochs or not is_chief():
            return
        assert self.path is not None
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(f".{secrets.token_hex(4)}.partial")
        try:
            with partial.open("wb") as file:
                np.savez(
                    file,
                    *(v.numpy() for v in self._variables()),
                    epochs=epoch + 1,
                    format=FORMAT_VERSION,
                )
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def next_stage(self, name: str) -> Checkpoint:
        """Returns the checkpoint of a `fit` that goes on from this one's weights.

        Its file carries this run's digest too, and `delete` removes both.
        """
        assert self.path is not None
        return Checkpoint(self.folder, self.resume, name=f"{self.path.stem}.{name}")

    def delete(self, others_before: float = 0) -> None:
        """Removes this run's checkpoint, and what a kill left of earlier ones.

        Args:
            others_before: A Unix time. Other runs' checkpoints of this name go too
                if they were last written before it.
        """
        own = {path.stem for path in self._paths}
        for path in self.folder.glob(f"{self.name}-{'?' * 16}.*") if is_chief() else ():
            with contextlib.suppress(FileNotFoundError):
                if (
                    path.name.split(".")[0] in own
                    or path.stat().st_mtime < others_before
                ):
                    path.unlink()

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.variables, *self.model.optimizer.variables]

"""One atomic checkpoint a run, from which it continues as if unbroken."""

import hashlib
import json
import os
import re
import secrets
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from dnnuo_tf.data import rows
from dnnuo_tf.data.feed import Feed
from dnnuo_tf.layers.target import pieces
from dnnuo_tf.models.callbacks import FeedCallback
from dnnuo_tf.training.strategy import is_chief


class Checkpoint(FeedCallback):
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

    def before_fit(self, feed: Feed, initial_epoch: int, epochs: int) -> int:
        if not self.model.optimizer.built:
            self.model.optimizer.build(self.model.trainable_variables)
        self.path = self.folder / f"{self.name}-{self._digest(feed, epochs)}.npz"
        self._saved_epochs = 0
        if not self.path.exists():
            if self.resume and (
                other := next(self.folder.glob(f"{self.name}-*.npz"), None)
            ):
                raise ValueError(
                    f"Cannot resume: {other} is from a run with other data or "
                    "settings. Repeat that run's, or start anew without resuming."
                )
            return initial_epoch
        try:
            with np.load(self.path, allow_pickle=False) as saved:
                self._saved_epochs = int(saved["epochs"])
                if not self.resume:
                    return initial_epoch
                values = [saved[f"arr_{i}"] for i in range(len(self._variables()))]
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"{self.path} is damaged; delete it to start anew."
            ) from error
        for variable, value in zip(self._variables(), values, strict=True):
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
                    file, *(v.numpy() for v in self._variables()), epochs=epoch + 1
                )
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def delete(self) -> None:
        """Removes this run's checkpoint, and what a kill left of earlier ones."""
        if self.path is not None and is_chief():
            for path in self.folder.glob(f"{self.path.stem}.*"):
                path.unlink(missing_ok=True)

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.variables, *self.model.optimizer.variables]

    def _digest(self, feed: Feed, epochs: int) -> str:
        model, sampler = self.model, feed.sampler
        settings = [
            keras.saving.serialize_keras_object(model),
            sampler
            and (sampler.batch_size, sampler.seed, sampler.shuffle, len(sampler)),
            feed.shapes,
            epochs,
            self.settings,
        ]
        # Keras numbers layers and shared objects differently in each process.
        text = json.dumps(settings, default=str)
        text = re.sub(r'_\d+(?=")|,? "shared_object_id": \d+', "", text)
        digest = hashlib.sha256(text.encode())
        if sampler is not None:
            # Computed targets follow from the rest, but for their last digits.
            own_targets = None if feed.computed_targets else sampler.targets
            arrays = (
                sampler.x_labeled,
                sampler.y,
                sampler.x_unlabeled,
                sampler.sample_weight,
            )
            for array in keras.tree.flatten([arrays, own_targets]):
                for piece in () if array is None else pieces(array):
                    digest.update(rows.to_numpy(piece).tobytes())
        return digest.hexdigest()[:16]

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from dnnuo_tf.data import rows
from dnnuo_tf.data.batches.fit_data import FitData
from dnnuo_tf.data.labels import LabelRule
from dnnuo_tf.layers import (
    AuxiliaryHead,
    Corruption,
    DenoisingCost,
    PseudoLabelCost,
    arguments,
)
from dnnuo_tf.layers.ladder_combinator import KINDS
from dnnuo_tf.models.backbone import check_input_shape
from dnnuo_tf.models.base import Batch
from dnnuo_tf.models.ladder.adversarial import Adversary
from dnnuo_tf.models.ladder.decoder import DecoderLevel
from dnnuo_tf.models.ladder.encoder import EncoderLevel, Path, State, group_into_levels
from dnnuo_tf.models.ladder.labels import (
    LabeledStatistics,
    even_out_pool,
    start_at_scale,
)
from dnnuo_tf.models.targeted import TargetedModel
from dnnuo_tf.numerics.batches import predict_rows
from dnnuo_tf.numerics.seeds import child_seeds


@keras.saving.register_keras_serializable(package="dnnuo_tf")
class LadderNetwork(TargetedModel):
    """The Ladder network (Rasmus, Valpola, Honkala, Berglund and Raiko, 2015).

    A noisy copy of the encoder makes the predictions in training. A decoder
    denoises each of its levels, from the level's own signal (`lateral`, z̃)
    and the estimate above (`top_down`, u), toward the noise-free copy's
    (`clean`, z). The loss is the compiled one plus `Σ λ_l mean((ẑ_l - z_l)²)`,
    with `ẑ_l` normalised as `z_l` was. Inference uses the clean path alone.

    Level 0 is the input, which should be of about unit scale. Each dense,
    convolutional or pooling layer adds a level.

    Args:
        encoder: A list of `Dense`, `Conv1D`, `Conv2D`, pooling, `ZeroPadding`,
            `Flatten`, `Reshape` and `Activation` layers. They describe the
            network, which makes its own weights.
        noise_std: The noise's standard deviation, one number or one a level.
        denoising_weights: λ for each level, from the input up. By default
            the paper's `[1000, 10, 0.1, 0.1, ...]`, the first two reduced in
            proportion if those levels have fewer than its 784 and 1,000 units.
            Only the first gives the bottom-only form, only the last the Γ
            form, and none the supervised baseline, which ignores unlabelled
            rows. No decoder level is built below the lowest weight above 0.
        combinator: The kind of `LadderCombinator`.
        normalization: Whose batch statistics normalise `ẑ`: the `"clean"`
            path's, as in the paper, or the `"corrupted"` one's, as in Raiko's talk.
        target: An optional target for a hidden level, as in `DNNUO`.
        target_weight: Its λ, by default 1. With no `target`, setting it makes
            a head for targets that the data brings.
        target_level: The level that predicts it; by default the last hidden one.
        adversarial_weight: If above 0, the clean path's prediction, rounded, is
            also the label for the input moved toward its second likeliest
            class (virtual adversarial training, Miyato et al., 2018).
        adversarial_radius: The Euclidean length of that move.
        seed: Integer that makes the initial weights, the noise and the order of
            rows repeatable.

    Example:

    >>> x, y = np.random.rand(64, 8), np.array([0, 1] + [-1] * 62)
    >>> model = LadderNetwork([Dense(16, "relu"), Dense(2, "softmax")])
    >>> model.compile("adam", "sparse_categorical_crossentropy")
    >>> sorted(model.fit(x, y, verbose=0).history)
    ['denoising_0', 'denoising_1', 'denoising_2', 'loss']
    """

    # A last batch of a few rows has useless statistics.
    _needs_full_batches = True

    def __init__(
        self,
        encoder: Sequence[keras.Layer],
        noise_std: float | Sequence[float] = 0.3,
        denoising_weights: float | Sequence[float] | None = None,
        combinator: str = "gaussian",
        normalization: str = "clean",
        target: keras.Layer | None = None,
        target_weight: float | None = None,
        target_level: int = -2,
        adversarial_weight: float = 0.0,
        adversarial_radius: float = 2.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(target, **kwargs)
        encoder = list(getattr(encoder, "layers", encoder))
        groups = group_into_levels(encoder)
        count, what = len(groups) + 1, "level, the input included"
        self._default_weights = denoising_weights is None
        if denoising_weights is None:
            denoising_weights = [1000, 10, *[0.1] * count][:count]
        weights = arguments.one_each(
            "denoising_weights", denoising_weights, count, what
        )
        stds = arguments.one_each("noise_std", noise_std, count, what)
        self.combinator = arguments.one_of("combinator", combinator, KINDS)
        self.normalization = arguments.one_of(
            "normalization", normalization, ("clean", "corrupted")
        )
        if target_weight is None and target is not None:
            target_weight = 1.0
        if target_weight is not None and target_level not in (
            *range(1 - count, 0),
            *range(1, count),
        ):
            raise ValueError(
                f"`target_level` must be a level above the input, 1 to {count - 1} or "
                f"counted from the top. Received: {target_level=}"
            )
        self.target_level, self._target_weight = target_level, target_weight

        policy, seeds = self.dtype_policy, child_seeds(self.seed)
        noises = [
            Corruption("gaussian", std, next(seeds), dtype=self.variable_dtype)
            for std in stds
        ]
        self.input_noise = noises[0]
        self.encoder = [
            EncoderLevel(*group, noise, seeds, dtype=policy)
            for group, noise in zip(groups, noises[1:], strict=True)
        ]
        self.decoder: list[DecoderLevel] = []
        self.costs = [
            DenoisingCost(weight, name=f"denoising_{level}", dtype=policy)
            for level, weight in enumerate(weights)
            if weight
        ]
        self._cost_levels = tuple(level for level, w in enumerate(weights) if w)
        self._initial_weights = tuple(weights)
        self.heads = []
        if target_weight is not None:
            self.heads.append(
                AuxiliaryHead(target_weight, name="auxiliary", dtype=policy)
            )
        self.adversarial_radius = arguments.non_negative(
            "adversarial_radius", adversarial_radius
        )
        self._adversarial_weight = arguments.non_negative(
            "adversarial_weight", adversarial_weight
        )
        self.adversarial = None
        if adversarial_weight:
            self.adversarial = PseudoLabelCost(
                adversarial_weight, ramp_steps=500, name="adversarial"
            )
        described = keras.saving.serialize_keras_object(encoder)
        self._encoder_config = lambda: described

    def _build_network(self, input_shape: Any) -> tuple:
        if len(input_shape) < 2 or not all(isinstance(n, int) for n in input_shape[1:]):
            raise ValueError(
                "A ladder takes one array of rank 2 or more, with rows of a fixed "
                f"shape. Received: input_shape={input_shape}"
            )
        shapes = [tuple(input_shape)]
        for level in self.encoder:
            level.build(shapes[-1])
            shapes.append(level.shapes[-1])
        if self.adversarial:
            if self.encoder[-1].activation is not keras.activations.softmax:
                raise ValueError(
                    "`adversarial_weight` needs an encoder that ends in a softmax."
                )
            self._adversary = Adversary(self.encoder, self.adversarial_radius)
        if self._default_weights:
            # The paper's weights on few units would drown the labels.
            for cost, shape, units in zip(
                self.costs, shapes, (784, 1000), strict=False
            ):
                cost.weight *= min(math.prod(shape[1:]) / units, 1)
        above = [*self.encoder, None]
        lowest = min(self._cost_levels, default=len(shapes))
        seeds = child_seeds(self._child_seed(len(shapes) * 100))
        self.decoder.extend(
            DecoderLevel(
                shapes[i], above[i], self.combinator, seeds, dtype=self.dtype_policy
            )
            for i in reversed(range(lowest, len(shapes)))
        )
        return shapes[-1]

    def _prepare(self, data: FitData, rule: LabelRule) -> None:
        super()._prepare(data, rule)
        if data.y_spec is None:
            return
        if rule == LabelRule():
            start_at_scale(self.encoder[-1], data.some_labeled()[1])
        elif self._learns_from_pool(data):
            even_out_pool(data, rule)

    def _own_callbacks(self, data: FitData) -> list[keras.callbacks.Callback]:
        if data.y_spec is None or not self._learns_from_pool(data):
            return []
        return [LabeledStatistics(self.encoder, self._infer, data)]

    def _learns_from_pool(self, data: FitData) -> bool:
        return self._uses_pool and Batch.of(data.shapes).unlabeled is not None

    @property
    def _uses_pool(self) -> bool:
        return bool(self.costs or self.heads or self.adversarial)

    def call(self, inputs: Any, training: bool = False) -> Any:
        batch = Batch.of(inputs)
        self._check_shape(batch.labeled.shape)
        if not training:
            return self._infer(batch.labeled)[-1].h
        if not self._uses_pool:
            batch = Batch(batch.labeled)

        labeled, corrupted, clean = self._passes(
            Path(batch.labeled, noisy=True),
            Path(batch.pool, noisy=True),
            Path(batch.pool, noisy=False, remembered=True),
        )
        estimates = self._decode(corrupted, training=True)

        reference = clean if self.normalization == "clean" else corrupted
        for level, cost in zip(self._cost_levels, self.costs, strict=True):
            estimate = self._normalize(estimates[level], reference[level], level)
            cost([estimate, clean[level].z])
        self._add_optional_costs(batch, corrupted, clean)
        return labeled[-1].h

    def _passes(self, labeled: Path, corrupted: Path, clean: Path) -> list[list[State]]:
        """Returns each path's states, from as few matrix products as will do."""
        is_needed = corrupted.rows is not labeled.rows and (self.costs or self.heads)
        paths = [labeled, corrupted] if is_needed else [labeled]
        # A clean path that gets no gradient would only lengthen the backward pass.
        if any(self._cost_levels):
            *noisy, cleaned = self._encode([*paths, clean], training=True)
        else:
            noisy = self._encode(paths, training=True)
            (cleaned,) = self._encode([clean], training=True)
        return [noisy[0], noisy[-1], cleaned]

    def _infer(self, x: Any, own_statistics: bool = False) -> list[State]:
        """The clean pass, by default with the stored statistics."""
        return self._encode([Path(x, noisy=False)], training=own_statistics)[0]

    def _add_optional_costs(
        self, batch: Batch, corrupted: list[State], clean: list[State]
    ) -> None:
        """Adds the terms that the paper's ladder does not have."""
        if self.adversarial:
            prediction = self._infer(self._adversary(clean), own_statistics=True)[-1].h
            self.adversarial([prediction, clean[-1].h], training=True)
        for head in self.heads:
            head([corrupted[self.target_level].h, self._targets(batch)])

    def _encode(self, paths: list[Path], training: bool) -> list[list[State]]:
        """Returns, for each path, its state at each level."""
        rows, noisy, remember = zip(*paths, strict=True)
        inputs = (
            self.input_noise(x, training=on) for x, on in zip(rows, noisy, strict=True)
        )
        states = [[State(x, x)] for x in inputs]
        for level in self.encoder:
            below = [path[-1].h for path in states]
            above = level(below, noisy=noisy, remember=remember, training=training)
            for path, state in zip(states, above, strict=True):
                path.append(state)
        return states

    def _decode(self, path: list[State], training: bool) -> dict[int, Any]:
        """Returns the estimate ẑ of each level that has a decoder, from the top."""
        estimates, top_down = {}, path[-1].h
        for level, decoder in zip(range(len(path))[::-1], self.decoder, strict=False):
            top_down = decoder(path[level].z, top_down, training=training)
            estimates[level] = top_down
        return estimates

    def _normalize(self, estimate: Any, state: State, level: int) -> Any:
        if level == 0:
            return estimate
        # The floor acts only on a batch of very few rows, whose deviation can
        # be near zero and would make the cost explode.
        floor = 0.25 * self.encoder[level - 1].normalization.moving_deviation
        estimate = ops.cast(estimate, self.variable_dtype)
        return (estimate - state.mean) * (1 / ops.maximum(state.deviation, floor))

    def denoise(self, x: Any, batch_size: int = 256) -> np.ndarray:
        """Returns the decoder's estimate of the clean input, given a noisy one."""
        if 0 not in self._cost_levels:
            raise ValueError("`denoise` needs a denoising weight above 0 at level 0.")
        x = rows.as_rows(x, "x")
        self._check_shape(x.shape)
        estimates = []
        for start in range(0, len(x), batch_size):
            path = self._infer(x[start : start + batch_size])
            estimate = self._decode(path, training=False)[0]
            estimates.append(ops.convert_to_numpy(ops.cast(estimate, "float32")))
        return np.concatenate(estimates)

    def features(self, x: Any, level: int = -2) -> np.ndarray:
        """Returns the clean path's output `h` at a level above the input."""
        model = self.inference_model()
        count = len(self.encoder) + 1
        if not 0 < abs(level) < count:
            raise ValueError(
                f"`level` must be from 1 to {count - 1}. Received: {level}"
            )
        hidden = model.get_layer(f"level_{level % count}").output
        return predict_rows(keras.Model(model.input, hidden), rows.as_rows(x, "x"))

    def inference_model(self) -> keras.Model:
        """Returns a snapshot of the clean path, as stock layers in full precision.

        Each normalisation is folded into the weights before it. The output of
        level `l` is that of the layer named `"level_l"`.
        """
        shape = self._built_shapes.input[1:]
        inputs = outputs = keras.Input(shape, dtype=self.variable_dtype, name="inputs")
        for number, level in enumerate(self.encoder, 1):
            outputs = level.folded(outputs, f"level_{number}")
        return keras.Model(inputs, outputs, name=self.name)

    def _check_shape(self, shape: Any) -> None:
        check_input_shape(self._built_shapes.input, tuple(shape))

    def _head_shapes(self) -> list[tuple]:
        shapes = [(), *(level.shapes[-1] for level in self.encoder)]
        return [shapes[self.target_level] for _ in self.heads]

    def _prefers_xla(self) -> bool:
        # XLA's convolutions are slower on a CPU than TensorFlow's own.
        return all(
            isinstance(level.steps[-1], keras.layers.Dense) for level in self.encoder
        )

    def get_config(self) -> dict[str, Any]:
        noises = [self.input_noise, *(level.noise for level in self.encoder)]
        config = {
            "encoder": self._encoder_config(),
            "noise_std": [noise.level for noise in noises],
            "denoising_weights": None
            if self._default_weights
            else self._initial_weights,
            "combinator": self.combinator,
            "normalization": self.normalization,
            "target_weight": self._target_weight,
            "target_level": self.target_level,
            "adversarial_weight": self._adversarial_weight,
            "adversarial_radius": self.adversarial_radius,
        }
        return {**super().get_config(), **config}

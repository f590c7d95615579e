"""A text as a pretrained encoder's embedding."""

import functools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from dnnuo_tf.inputs import cache, embedding
from dnnuo_tf.models.devices import add_model

_BATCH_TOKENS = 2048
_SORTED_ROWS = 4096
# JAX compiles for each shape, so it gets few of them.
_LENGTH_STEP = 16 if keras.config.backend() == "jax" else 1
# No token has more characters than this, so the rest of a long text is never read.
_CHARACTERS_A_TOKEN = 40


class Sentences:
    """Embeds texts with a KerasHub `TextEmbedder`, which cuts a long one short."""

    def __init__(self, embedder: Any) -> None:
        self.embedder = embedder
        self.size = embedder.outputs[0].shape[-1]
        self.network = keras.Model(embedder.input, embedder.output)

    def __reduce__(self) -> tuple:
        return Sentences, (self.embedder,)

    def _tokens(self, texts: Any) -> dict[str, Any]:
        """Returns the network's inputs, as long as the longest text needs."""
        import tensorflow as tf

        preprocessor = self.embedder.preprocessor
        most = preprocessor.sequence_length * _CHARACTERS_A_TOKEN
        tokens = preprocessor(tf.strings.substr(texts, 0, most, unit="UTF8_CHAR"))
        return {name: tf.cast(tokens[name], "int32") for name in self.network.input}

    def exported(self, archive: Any) -> Any:
        import tensorflow as tf

        specs = {
            name: tf.TensorSpec((None, None), "int32") for name in self.network.input
        }
        name = f"embed_{self._fingerprint.hex()[:8]}"
        if not hasattr(archive, name):
            setattr(archive, name, add_model(archive, name, self.network, specs))

        def graph(texts: Any) -> Any:
            tokens = self._tokens_in_graph(texts)
            length = tf.reduce_max(tf.reduce_sum(tokens["padding_mask"], axis=1))
            return getattr(archive, name)({k: v[:, :length] for k, v in tokens.items()})

        return graph

    @functools.cached_property
    def _fingerprint(self) -> bytes:
        probe = self._tokens(["Café au lait, S'IL VOUS PLAÎT?"])["token_ids"]
        return cache.digest(
            embedding.fingerprint(self.network), probe.numpy().tobytes()
        )

    @functools.cached_property
    def _tokens_in_graph(self) -> Any:
        import tensorflow as tf

        return tf.function(
            self._tokens, [tf.TensorSpec([None], "string")], autograph=False
        )

    @functools.cached_property
    def _predict(self) -> Any:
        return embedding.compiled(self.network, xla=False)

    def embed(self, texts: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Returns a vector for each text, written into `out` if that is given."""
        out = np.empty((len(texts), self.size), "float32") if out is None else out
        keys = [cache.digest(self._fingerprint, text.encode()) for text in texts]

        def compute(missing: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows in np.array_split(missing, 1 + len(missing) // _SORTED_ROWS):
                for places, vectors in self._by_length(texts[rows]):
                    yield rows[places], vectors

        return embedding.cached("Embedding texts", keys, out, compute)

    def _by_length(self, texts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Embeds texts of like length together, so that little is padding."""
        import tensorflow as tf

        # TensorFlow's tokeniser is the faster one, once it has started.
        tokenize = self._tokens_in_graph if len(texts) > 2000 else self._tokens
        tokens = {
            k: v.numpy() for k, v in tokenize(tf.constant(texts, "string")).items()
        }
        lengths = tokens["padding_mask"].sum(axis=1)
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            length = lengths[waiting[0]] + -lengths[waiting[0]] % _LENGTH_STEP
            rows, waiting = np.split(waiting, [max(_BATCH_TOKENS // length, 1)])
            batch = {name: part[rows, :length] for name, part in tokens.items()}
            yield rows, self._predict(batch)

"""A text as the words in it: hashed TF-IDF, so that no word is stored."""

import dataclasses
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

_BUCKETS = 1 << 21
_MAX_CHARACTERS = 20_000
_SAMPLE_ROWS = 50_000
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{So}?!$€£]"


def _terms(texts: Any) -> tuple[Any, Any]:
    """Returns the row and the hash of each distinct word, stem and pair of words."""
    import tensorflow as tf

    texts = tf.strings.substr(texts, 0, _MAX_CHARACTERS, unit="UTF8_CHAR")
    texts = tf.strings.regex_replace(
        tf.strings.lower(texts, "utf-8"), _UNSPACED, r" \0 "
    )
    texts = tf.strings.regex_replace(texts, r"[^\pL\pM\pN\p{So}?!$€£]+", " ")
    words = tf.strings.split(texts)
    stems = tf.strings.regex_replace(words.values, r"^(.{1,4}).*", r"\1-")
    pairs = tf.strings.ngrams(words, 2)
    rows = [words.value_rowids(), words.value_rowids(), pairs.value_rowids()]
    terms = tf.concat([words.values, stems, pairs.values], 0)
    found = tf.concat(rows, 0) * _BUCKETS + tf.strings.to_hash_bucket_fast(
        terms, _BUCKETS
    )
    found = tf.sort(tf.unique(found).y)
    return found // _BUCKETS, found % _BUCKETS


@dataclasses.dataclass(eq=False)
class Words:
    """Weighs each term that recurs by its rarity, and scales rows to unit length.

    Attributes:
        hashes: The terms' hashes, ascending.
        rarities: Their inverse document frequencies.
        axes: If given, the terms' first singular vectors, on which rows are projected.
    """

    hashes: np.ndarray
    rarities: np.ndarray
    axes: np.ndarray | None = None

    @classmethod
    def fit(
        cls, texts: np.ndarray, terms: int = 30_000, axes: int | None = 256
    ) -> Self:
        """Learns the commonest `terms` from all texts, labelled or not."""
        import tensorflow as tf

        texts = np.unique(texts[:: 1 + len(texts) // _SAMPLE_ROWS])
        rows, hashes = (a.numpy() for a in _terms(tf.constant(texts, "string")))
        found, places, counts = np.unique(
            hashes, return_inverse=True, return_counts=True
        )
        recurring = np.sum(counts > 1) or len(counts)
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(terms, recurring)])
        if not len(kept):
            raise ValueError("the texts hold no word.")
        rarities = 1 + np.log((1 + len(texts)) / (1 + counts))
        if axes is None:
            return cls(found[kept], rarities[kept].astype("float32"))
        matrix = scipy.sparse.csr_array((rarities[places], (rows, places)))[:, kept]
        matrix = normalize(matrix).astype("float32")
        # With as many axes as texts, the axes would spell the texts out. On one axis
        # alone, all rows would be the same at unit length.
        count = min(axes, max(matrix.shape[0] // 4, 2), *matrix.shape)
        basis = randomized_svd(matrix, count, n_iter=2, random_state=0)[2]
        return cls(
            found[kept], rarities[kept].astype("float32"), basis.T.astype("float16")
        )

    @property
    def size(self) -> int:
        return len(self.hashes) if self.axes is None else self.axes.shape[1]

    def graph(self, texts: Any) -> Any:
        import tensorflow as tf

        rows, hashes = _terms(texts)
        places = tf.minimum(
            tf.searchsorted(self.hashes, hashes, out_type="int64"), len(self.hashes) - 1
        )
        known = tf.gather(self.hashes, places) == hashes
        weights = tf.gather(self.rarities, places) * tf.cast(known, "float32")
        count = tf.shape(texts, "int64")[0]
        if self.axes is None:
            vectors = tf.scatter_nd(
                tf.stack([rows, places], 1), weights, [count, self.size]
            )
        else:
            axes = weights[:, None] * tf.cast(tf.gather(self.axes, places), "float32")
            vectors = tf.math.unsorted_segment_sum(axes, rows, count)
        return tf.math.l2_normalize(vectors, axis=1)

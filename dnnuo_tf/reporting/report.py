"""One self-contained page on how a run went."""

import base64
import collections
import io
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image
from scipy.sparse import issparse

from dnnuo_tf.data.readers.images import ImageFiles, read_image
from dnnuo_tf.data.readers.text import as_text
from dnnuo_tf.guessing.committee import Guess
from dnnuo_tf.guessing.suggestions import next_rows, typical
from dnnuo_tf.inputs import Table
from dnnuo_tf.inputs.encoder import is_strings
from dnnuo_tf.reporting import charts
from dnnuo_tf.serving import Classifier

MARK = '<meta name="generator" content="dnnuo-tf">'
_LISTED = 10
_THUMBNAIL = 72
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("dnnuo_tf.reporting", "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(
    classifier: Classifier,
    x: Any,
    places: pd.Series | None = None,
    scores: Any = (),
    whole_page: bool = True,
) -> str:
    """Returns the HTML for a classifier fresh from training.

    Args:
        classifier: It must still have its `findings`.
        x: The raw training rows.
        places: What to call each row; by default its position.
        scores: Lines on any test set.
        whole_page: `False` for a piece to put in another page, such as a notebook.
    """
    findings, classes = classifier.findings, classifier.classes
    assert findings is not None
    guess = findings.guess
    best, unlabeled = guess.probabilities.argmax(axis=1), np.flatnonzero(guess.y < 0)
    if is_strings(x):
        encoder, is_text = classifier.encoder, isinstance(classifier.encoder, Table)
        x = pd.DataFrame({"text": list(x)}) if is_text else encoder.encode(x)

    def listed(members: np.ndarray, figures: np.ndarray) -> list[dict[str, Any]]:
        return [
            {
                "place": guess.rows[i]
                if places is None
                else places.iloc[guess.rows[i]],
                **_shown(x, guess.rows[i], classifier),
                "label": classes[guess.y[i]] if guess.y[i] >= 0 else "",
                "guess": classes[best[i]],
                "figure": figures[i],
            }
            for i in members[:_LISTED]
        ]

    doubted = np.flatnonzero(guess.held_out & (best != guess.y))
    least = np.argsort(findings.familiarity[unlabeled])[
        : max(len(unlabeled) // 25, _LISTED)
    ]
    unfamiliar = typical(guess.space, unlabeled[least], _LISTED, 0)
    unfamiliar = unfamiliar[np.argsort(findings.familiarity[unfamiliar])]
    return _templates.get_template("report.html").render(
        whole_page=whole_page,
        summary=classifier.notes["summary"],
        estimate=findings.estimate,
        scores=scores,
        place="position" if places is None else places.name,
        shares=sorted(
            zip(
                guess.shares,
                classifier.notes["summary"]["label_counts"],
                map(str, classes),
                strict=True,
            ),
            reverse=True,
        ),
        confused=[(classes[a], classes[b], n) for (a, b), n in _confused(guess)],
        map=_data_url(charts.row_map(guess, classes)),
        coverage=_data_url(charts.accuracy_by_coverage(guess)),
        doubted=listed(doubted[np.argsort(-guess.doubt[doubted])], guess.doubt),
        unfamiliar=listed(unfamiliar, findings.familiarity)
        if classifier.familiarity
        else [],
        next=listed(next_rows(guess, _LISTED, 0), guess.probabilities.max(axis=1)),
    )


def _confused(guess: Guess) -> list[tuple[tuple[int, int], int]]:
    """Counts the unsure rows between each pair of classes, and returns the most."""
    pairs = np.argpartition(guess.probabilities, -2, axis=1)[:, -2:]
    second, first = np.take_along_axis(guess.probabilities, pairs, axis=1).T
    torn = np.sort(pairs[(second > first / 2) & (second > 0.1)], axis=1)
    return collections.Counter(map(tuple, torn.tolist())).most_common(_LISTED)


def _shown(x: Any, row: int, classifier: Classifier) -> dict[str, str]:
    """Returns a row as a `text` or as the address of an `image`."""
    if isinstance(x, pd.DataFrame):
        cells = as_text(x.iloc[row, :30].astype(object))
        parts = (
            cells
            if len(cells) == 1
            else (f"{k}: {v[:200]}" for k, v in cells.items() if v)
        )
        return {"text": "; ".join(parts)[:400]}
    if isinstance(x, ImageFiles):
        pixels = read_image(x.paths[row], (_THUMBNAIL, _THUMBNAIL, 3))
        return {"image": _data_url(Image.fromarray(pixels))}
    values = x[row : row + 1]
    values = np.asarray(values.toarray() if issparse(values) else values, float)[0]
    if values.ndim < 2 or not getattr(classifier.encoder, "image_shape", None):
        return {"text": np.array2string(values.ravel(), precision=3, threshold=12)}
    values = values[..., 0] if values.shape[2:] == (1,) else values
    low, high = np.nanmin(values), np.nanmax(values)
    pixels = np.nan_to_num(255 * (values - low) / (high - low or 1)).astype("uint8")
    image = Image.fromarray(pixels).resize((_THUMBNAIL, _THUMBNAIL))
    return {"image": _data_url(image)}


def _data_url(picture: Any) -> str:
    content = io.BytesIO()
    (getattr(picture, "savefig", None) or picture.save)(content, format="png")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"

"""`--small` against its encoder, with and without the DNNUO term, and their speeds.

python -m benchmarks.small [SEED ...]

Only the ratio of the speeds counts, unless the machine is idle.
"""

import sys
import tempfile

import tensorflow as tf

import dnnuo_tf as dn
from benchmarks import corpora, measures, records
from benchmarks.timing import interleave
from dnnuo_tf.training import Recipe

FORMS = {
    "encoder": {},
    "small": {"small": True},
    "small, no DNNUO term": {
        "small": True,
        "adjust": lambda recipe: Recipe.with_weight(recipe, 0),
    },
}


def run(name: str, seed: int) -> None:
    x, truth, x_test, y_test = corpora.load(name)
    y, errors, weights, jobs = corpora.few(truth, 5, seed), {}, {}, {}
    is_text, rows = name in corpora.TEXTS, x_test[:: len(x_test) // 32][:32]
    request = tf.constant(rows if is_text else [path.read_bytes() for path in rows])
    for form, options in FORMS.items():
        classifier = dn.training.train_classifier(x, y, seed=seed, **options)
        errors[form] = measures.scores(classifier, x_test, y_test)["error"]
        if "adjust" not in options:
            with tempfile.TemporaryDirectory() as folder:
                served = tf.saved_model.load(classifier.save(folder))
            signature = served.signatures[
                "serving_default" if is_text else "serving_bytes"
            ]
            texts = getattr(classifier.encoder, "texts", ())
            parts = [
                classifier.model,
                *(t.sentences.network for t in texts if t.sentences),
            ]
            weights[form] = sum(part.count_params() for part in parts)
            jobs[form] = lambda served=served, signature=signature: signature(request)
    milliseconds = {k: round(1e3 * s, 1) for k, s in interleave(jobs, 9).items()}
    records.append(
        "small",
        data=name,
        seed=seed,
        errors=errors,
        weights=weights,
        milliseconds=milliseconds,
    )


if __name__ == "__main__":
    for seed in map(int, sys.argv[1:] or [0]):
        for name in "banking77", "eurosat":
            if not records.read("small", data=name, seed=seed):
                run(name, seed)

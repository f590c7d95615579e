"""Changes one thing at a time in a shortened `ladder-best`, without the test set.

python -m benchmarks.ablation
"""

import dnnuo_tf as dn
from benchmarks import records
from benchmarks.mnist import error, load

SEED = 101
BASE = dn.training.RECIPES["ladder-best"].replace(
    epochs=12,
    relabel=1 / 6,
    # As much decay over the whole run as in the full one.
    weight_decay=0.25,
)


def with_options(**options) -> dn.training.Recipe:
    return BASE.replace(options={**BASE.options, **options})


VARIANTS = {
    "The recipe": BASE,
    "No guesses in the first epoch": BASE.replace(guess=None),
    "No relabelling": BASE.replace(relabel=0),
    "No weight decay": BASE.replace(weight_decay=0),
    "No decoder": with_options(denoising_weights=0),
    "The paper's costs, on every level": with_options(
        denoising_weights=[1000, 10, 0.1, 0.1, 0.1]
    ),
    "Adding adversarial noise": with_options(
        adversarial_weight=2.0, adversarial_radius=1.4
    ),
    "The `mlp` combinator": with_options(combinator="mlp"),
}

if __name__ == "__main__":
    x, y, x_held_out, y_held_out = load("mnist", 100, SEED, validation=True)
    truth = load("mnist", len(y), SEED, validation=True)[1]
    for name, recipe in VARIANTS.items():
        if not records.read("ladder_ablation", variant=name):
            model = dn.training.train(recipe, x, y, seed=SEED, verbose=0)
            records.append(
                "ladder_ablation",
                variant=name,
                unlabeled=error(model, x[y < 0], truth[y < 0]),
                validation=error(model, x_held_out, y_held_out),
            )

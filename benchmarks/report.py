"""Rewrites the tables and the learning curves in docs/ from the stored results.

python -m benchmarks.report
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import records
from benchmarks.estimators import BASELINES, TABLES, UNEVEN
from benchmarks.paired import interval

DOCS = Path(__file__).parent.parent / "docs"
PAPER_FACES = {"Nearest mean": 60.0, "FDA": 69.33, "Linear SVM": 84.0, "RBF SVM": 85.33}
PAPER_FACES |= {"MLP": 81.33, "MLP-DNNUO": 86.67, "CNN": 90.67, "CNN-DNNUO": 94.67}
PAPER_STROKES = {
    "Nearest mean": 94.44,
    "MQDF": 94.44,
    "Linear SVM": 96.53,
    "RBF SVM": 96.53,
}
PAPER_STROKES |= {"MLP": 97.22, "MLP-DNNUO": 98.26, "CNN": 98.61, "CNN-DNNUO": 98.96}


def markdown(header, lines) -> str:
    table = [header, ["---"] * len(header), *lines]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in table)


def _runs() -> pd.DataFrame:
    return pd.DataFrame(records.read("mnist", split="test")).fillna({"epochs": 0})


def ladder() -> str:
    runs = _runs().query("epochs > 3 and recipe != 'ladder-warp'")
    runs = runs.astype({"epochs": int}).sort_values("seed")
    groups = runs.groupby(["data", "labels", "epochs", "recipe"])
    lines = [
        [
            f"`{recipe}`",
            data,
            labels,
            epochs,
            ", ".join(map(str, group.seed)),
            ", ".join(f"{error:.2f}" for error in group.error),
            f"**{group.error.median():.2f}**" if len(group) > 1 else "",
        ]
        for (data, labels, epochs, recipe), group in groups
    ]
    header = ["Recipe", "Data", "Labels", "Epochs", "Seeds", "Test error, %", "Median"]
    return markdown(header, lines)


def warp() -> str:
    runs = _runs().query("recipe == 'ladder-warp'").sort_values("seed")
    lines = [
        [
            data,
            labels,
            ", ".join(f"{dict(r.curve)[r.epochs]:.2f}" for r in group.itertuples()),
            ", ".join(f"{error:.2f}" for error in group.error),
            f"**{group.error.median():.2f}**",
        ]
        for (data, labels), group in runs.groupby(["data", "labels"])
    ]
    header = ["Data", "Labels", "Test error before the warps, %", "After", "Median"]
    return markdown(header, lines)


def device() -> str:
    lines = [
        [f"`{r['recipe']}`", r["device"], r["steps_a_second"], f"{r['gap_to_cpu']:.0e}"]
        for r in records.read("device")
    ]
    return markdown(["Recipe", "Device", "Steps a second", "Gap to the CPU"], lines)


def ladder_ablation() -> str:
    lines = [
        [r["variant"], f"{r['unlabeled']:.2f}", f"{r['validation']:.2f}"]
        for r in records.read("ladder_ablation")
    ]
    return markdown(["Variant", "Unlabelled rows, %", "Validation rows, %"], lines)


def race() -> str:
    lines = []
    for ours in records.read("race", runner="best"):
        seed = ours["seed"]
        (plain,) = records.read("race", seed=seed, runner="plain")
        plain["seconds"] = round(plain["epochs"] * ours["plain_epoch_seconds"])
        cells = (
            f"{r['seconds']:,} s, {r['epochs']} epochs, {r['error']:.2f}%"
            for r in (plain, ours)
        )
        lines.append([seed, *cells, f"**{plain['seconds'] / ours['seconds']:.1f}×**"])
    return markdown(["Seed", "The paper's recipe, plain", "Ours", "Sooner"], lines)


def methods() -> str:
    runs = (
        _runs()
        .query("epochs <= 3 and labels == 100")
        .sort_values("seed", kind="stable")
    )
    errors = runs.groupby(["recipe", "data"]).error.agg(_each)
    lines = [
        [f"`{name}`", *(errors.get((name, data), "") for data in ("mnist", "fashion"))]
        for name in runs.recipe.unique()
    ]
    return markdown(["Method", "MNIST error, %", "Fashion-MNIST error, %"], lines)


def _ratio(ours: pd.Series, theirs: pd.Series) -> str:
    return f"**{np.exp(np.log(ours / theirs).mean()):.2f}**"


def _each(values: pd.Series) -> str:
    return ", ".join(f"{value:g}" for value in values)


def _against_probe(runs: pd.DataFrame) -> str:
    groups = runs.groupby("data", sort=False)
    means = groups[["error", "probe"]].mean()
    lines = [
        [
            name,
            _each(group.error),
            f"{group.error.mean():.1f}",
            f"{group.probe.mean():.1f}",
        ]
        for name, group in groups
    ]
    lines.append(["**Ratio to the probe**", "", _ratio(means.error, means.probe), ""])
    return markdown(["Data", "Error by seed, %", "Mean", "Probe"], lines)


def few_labels() -> str:
    return _against_probe(
        pd.DataFrame(records.read("few_labels", published=False, options=""))
    )


def published() -> str:
    return _against_probe(
        pd.DataFrame(records.read("few_labels", published=True, options=""))
    )


def suggestions() -> str:
    return _against_probe(pd.DataFrame(records.read("suggestions")))


def small() -> str:
    lines = [
        [
            r["data"],
            r["seed"],
            *r["errors"].values(),
            f"{r['weights']['encoder'] / r['weights']['small']:.0f}×",
            f"{r['milliseconds']['encoder'] / r['milliseconds']['small']:.0f}×",
        ]
        for r in records.read("small")
    ]
    header = [
        "Data",
        "Seed",
        "Encoder",
        "`--small`",
        "Without the DNNUO term",
        "Fewer weights",
        "Faster",
    ]
    return markdown(header, lines)


def fine_tuning() -> str:
    groups = pd.DataFrame(records.read("fine_tuning")).groupby("recipe")
    lines = [
        [f"`{name}`", _each(g.error), f"{g.error.mean():.1f}", g.cpu_seconds.max()]
        for name, g in groups
    ]
    return markdown(
        ["Recipe", "Error by seed, %", "Mean", "CPU seconds, at most"], lines
    )


def _errors(runs: list[dict], field: str = "errors"):
    errors = pd.DataFrame([r[field] for r in runs], [r["data"] for r in runs])
    return errors.groupby(level=0, sort=False)


def _mean_errors(runs: list[dict], field: str = "errors") -> pd.DataFrame:
    return _errors(runs, field).mean()


def uneven_ladders() -> str:
    cells = _errors(records.read("uneven_ladders")).agg(_each)
    return markdown(["Data", *cells], cells.itertuples())


def networks() -> str:
    errors = _mean_errors(records.read("networks")).T
    lines = [[name, *(f"{e:.1f}" for e in row)] for name, row in errors.iterrows()]
    return markdown(["Error, %", *errors], lines)


def members() -> str:
    errors = _mean_errors(records.read("members"))
    # A member that does not vote on some data leaves its error as it is.
    ratios = errors.div(errors.pop("all"), axis=0).fillna(1)
    lines = [
        [name, f"{np.exp(np.log(r).mean()):.3f}", f"{r.max():.2f} ({r.idxmax()})"]
        for name, r in ratios.items()
    ]
    return markdown(["Without", "Error, as a ratio", "At most"], lines)


def intervals() -> str:
    lines = [[r["draws"], r["covered"], r["bias"]] for r in records.read("intervals")]
    return markdown(["Draws", "Interval held, %", "Mean bias, points"], lines)


def _against_baselines(names) -> str:
    runs = [r for r in records.read("estimators") if r["data"] in names]
    plain, balanced = _mean_errors(runs), _mean_errors(runs, "balanced")
    table = pd.DataFrame(
        {
            "Ours": plain["ours"],
            "Best baseline": plain[BASELINES].min(axis=1),
            "Balanced: ours": balanced["ours"],
            'With `class_weight="balanced"`': balanced["ours, balanced"],
            "Balanced: best baseline": balanced[BASELINES].min(axis=1),
        }
    )
    ours, best, even_ours, even, even_best = (column for _, column in table.items())
    lines = [[name, *(f"{e:.1f}" for e in row)] for name, row in table.iterrows()]
    ratios = [
        _ratio(ours, best),
        "",
        _ratio(even_ours, even_best),
        _ratio(even, even_best),
        "",
    ]
    return markdown(["Data", *table], [*lines, ["**Ratio to the best**", *ratios]])


def tables() -> str:
    return _against_baselines(TABLES)


def baselines() -> str:
    errors = _mean_errors(records.read("estimators"))[["ours", *BASELINES]]
    rows = {
        "Mean of the tables": errors.loc[[*TABLES]].mean(),
        "Flowers": errors.loc["flowers"],
    }
    lines = [[name, *(f"{e:.1f}" for e in row)] for name, row in rows.items()]
    return markdown(["Error, %", *errors], lines)


def uneven() -> str:
    return _against_baselines(UNEVEN)


def calibration() -> str:
    runs = pd.DataFrame(
        records.read("few_labels", published=False, options="")
        + [r for r in records.read("estimators") if r["data"] in TABLES | UNEVEN]
    )
    sets = runs.groupby("data")[["calibration", "labels", "covered"]].mean()
    lines = [
        [
            name,
            len(part),
            f"{part.calibration.mean():.1f}",
            f"{part.calibration.max():.1f}",
            f"{part.covered.mean():.0%}",
        ]
        for name, part in {
            "All": sets,
            "100 labels or more": sets[sets.labels >= 100],
            "Fewer": sets[sets.labels < 100],
        }.items()
    ]
    return markdown(
        ["Sets", "How many", "Mean calibration error", "Worst", "Interval held"], lines
    )


def doubts() -> str:
    runs = pd.DataFrame(records.read("doubts")).drop(columns="seed")
    groups = runs.melt("data").dropna().groupby(["variable", "data"], sort=False)
    return markdown(
        ["To find", "Data", "AUROC by seed"],
        [[*key, _each(g.value)] for key, g in groups],
    )


def _accuracy(record: dict) -> str:
    scores = record["accuracy"]
    spread = f" ± {np.std(scores, ddof=1):.1f}" if len(scores) > 1 else ""
    weight = (
        f" (λ {record['weight']})" if record.get("weight") and "model" in record else ""
    )
    return f"{np.mean(scores):.1f}{spread}{weight}"


def _place(model: str) -> tuple:
    return (
        "auto" in model,
        "full" in model,
        "CNN" in model,
        "MLP" in model,
        "DNNUO" in model,
    )


def _paper_table(name: str, paper: dict, columns: dict[str, dict]) -> str:
    found = [
        {r["model"]: r for r in records.read(name, **key)} for key in columns.values()
    ]
    lines = [
        [
            model,
            paper.get(model, ""),
            *(_accuracy(f[model]) if model in f else "" for f in found),
        ]
        for model in sorted(found[0], key=_place)
    ]
    for network in "MLP", "CNN":
        gains = (
            np.subtract(f[f"{network}-DNNUO"]["accuracy"], f[network]["accuracy"])
            for f in found
        )
        published = f"{paper[f'{network}-DNNUO'] - paper[network]:+.1f}"
        lines.append([f"**{network} gain**", published, *map(interval, gains)])
    return markdown(["Accuracy, %", "Paper", *columns], lines)


def faces() -> str:
    columns = {
        f"`{c}`, {s}": {"crop": c, "series": s}
        for c in ("centre", "face")
        for s in (1, 2)
    }
    return _paper_table("faces", PAPER_FACES, columns)


def handwriting() -> str:
    sets = dict.fromkeys(record["data"] for record in records.read("handwriting"))
    return _paper_table(
        "handwriting", PAPER_STROKES, {s.title(): {"data": s} for s in sets}
    )


def ablations() -> str:
    plain, *others = records.read("ablations")
    lines = [[plain["variant"], _accuracy(plain), ""]]
    lines += [
        [
            r["variant"],
            _accuracy(r),
            interval(np.subtract(r["accuracy"], plain["accuracy"])),
        ]
        for r in others
    ]
    return markdown(["Variant", "Accuracy, %", "Gain over λ = 0"], lines)


def converged() -> str:
    runs = pd.DataFrame(records.read("converged"))
    scores = runs.groupby(["variant", "data"], sort=False).test.agg(list)
    sets, lines, before = runs.data.unique(), [], None
    for variant in runs.variant.unique():
        found = scores[variant][sets]
        lines.append([variant, *(_accuracy({"accuracy": each}) for each in found)])
        if before is not None:
            lines.append(
                ["*gain*", *map(interval, map(np.subtract, found, before, strict=True))]
            )
        before = found
    return markdown(["Accuracy, %", *sets], lines)


def invariance() -> str:
    runs = pd.DataFrame(records.read("invariance")).groupby("model", sort=False)
    lines = [
        [
            name,
            *(
                ", ".join(map(str, group[k]))
                for k in ("error", "invariance", "live_units")
            ),
        ]
        for name, group in runs
    ]
    return markdown(["Model", "Denoising error", "Invariance", "Live top units"], lines)


def comparisons() -> str:
    lines = []
    for r in records.read("speed", compared=True):
        (yardstick, first), *others = r["values"].items()
        lines += [
            [
                r["work"] * (i == 0),
                f"{name}: {value:g} {r['unit']}",
                f"{yardstick}: {first:g}",
                f"**{value / first:.2f}**",
            ]
            for i, (name, value) in enumerate(others)
        ]
    return markdown(["Work", "Measured", "Against", "Ratio"], lines)


def times() -> str:
    lines = [
        [r["work"] * (i == 0), name, f"{value:g} {r['unit']}"]
        for r in records.read("speed", compared=False)
        for i, (name, value) in enumerate(r["values"].items())
    ]
    return markdown(["Work", "Case", "Measured"], lines)


def raw() -> str:
    groups = pd.DataFrame(records.read("raw")).groupby("data")
    lines = [
        [
            name,
            g.labels.max(),
            _each(g.error),
            f"{g.error.mean():.2f}",
            f"{g.cpu_seconds.mean():.0f}",
        ]
        for name, g in groups
    ]
    return markdown(
        ["Data", "Labels", "Error by seed, %", "Mean", "CPU seconds"], lines
    )


def draw_curves() -> None:
    figure = Figure((6.5, 3.6), layout="constrained")
    ax = figure.subplots()
    runs = _runs().query("epochs > 10 and labels == 100 and data == 'mnist'")
    groups = runs.groupby(["recipe", "epochs"])
    for color, ((recipe, _), seeds) in enumerate(groups):
        for curve in seeds.curve:
            (line,) = ax.loglog(*np.transpose(curve), f"C{color}", linewidth=1)
        line.set_label(f"{recipe}, {curve[-1][0]} epochs, {len(seeds)} seeds")
    ax.set(xlabel="epoch", ylabel="test error, %")
    for axis, ticks in (
        (ax.xaxis, [1, 2, 5, 10, 25, 50, 150]),
        (ax.yaxis, [0.7, 1, 1.5, 2, 3, 5, 10]),
    ):
        axis.set_ticks(ticks, map(str, ticks))
    ax.minorticks_off()
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(DOCS / "curves.png", dpi=100)


if __name__ == "__main__":
    draw_curves()
    for page in DOCS / "results.md", DOCS / "speed.md":
        text = re.sub(
            r"(<!-- table: (\w+) -->\n\n)(?:\|.*\n)*\n?",
            lambda found: found[1] + globals()[found[2]]() + "\n",
            page.read_text("utf-8"),
        )
        page.write_text(text, "utf-8")

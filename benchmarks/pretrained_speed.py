"""Times text, photographs and `auto` on embeddings. Run it on an idle machine.

python -m benchmarks.pretrained_speed [PART ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sentence_transformers
import torch
import transformers

import dnnuo_tf as dn
from benchmarks import corpora
from benchmarks.timing import interleave, report
from dnnuo_tf.inputs import Prepared, presets
from dnnuo_tf.inputs.embedding import embed
from dnnuo_tf.inputs.sentences import Sentences

# A child's peak memory starts at its parent's, so the parent must be small.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def embedding():
    """From raw rows to vectors, compiling included, with the cache off."""
    os.environ["DNNUO_CACHE_MB"] = "0"
    texts = corpora.load("banking77")[0][::2]
    theirs = sentence_transformers.SentenceTransformer(presets.TEXT_DEFAULT[5:])
    ours = Sentences(presets.load_text_encoder(presets.TEXT_DEFAULT))
    jobs = {
        "publisher": lambda: theirs.encode(texts),
        "ours": lambda: ours.embed(np.array(texts, object)),
    }
    rates = {k: len(texts) / s for k, s in interleave(jobs, 1, warm=False).items()}
    report(f"Embedding, {len(texts):,} Banking77 texts", rates, "rows/s")

    inputs = Prepared.of(corpora.load("eurosat")[0][::12])
    files, vision = (
        inputs.encoded,
        transformers.AutoModel.from_pretrained(presets.IMAGE_DEFAULT[5:]),
    )

    @torch.no_grad()
    def publisher():
        for start in range(0, len(files), 32):
            vision(
                torch.tensor(files[start : start + 32] / 255)
                .float()
                .permute(0, 3, 1, 2)
            )

    jobs = {"publisher": publisher, "ours": lambda: embed(inputs.backbone, files)}
    rates = {k: len(files) / s for k, s in interleave(jobs, 1, warm=False).items()}
    report(f"Embedding, {len(files):,} EuroSAT tiles", rates, "rows/s")
    del os.environ["DNNUO_CACHE_MB"]


def _peak(*arguments, **environment) -> float:
    """Runs the command in a new process, and returns its peak memory in MB."""
    command = [Path(sys.executable).with_name("dnnuo"), *arguments]
    launcher = [sys.executable, "-c", _LAUNCHER, *command]
    return int(subprocess.check_output(launcher, env=os.environ | environment)) / 1024


def command():
    """`dnnuo train` in a new process with an empty cache, and then `dnnuo suggest`."""
    x, y = corpora.published("banking77", corpora.load("banking77")[0])
    seconds, peaks = {}, {}
    for count in 1000, len(x):
        with tempfile.TemporaryDirectory() as folder:
            data = corpora.write(x[:count], y[:count], Path(folder))
            for name, *options in ("train", "--out", f"{folder}/m"), ("suggest",):
                case, start = f"{name} {count:,} rows", time.perf_counter()
                peaks[case] = _peak(name, data, *options, DNNUO_CACHE=folder)
                seconds[case] = time.perf_counter() - start
    report("Command line, Banking77", seconds, compared=False)
    report("Command line, Banking77, peak memory", peaks, "MB", compared=False)


def memory():
    """The peak on Banking77's rows repeated, beyond the committee's 30,000."""
    x, y = corpora.published("banking77", corpora.load("banking77")[0])
    corpora.embeddings(x, x[:1])
    peaks = {}
    for copies in 3, 30:
        labels = np.r_[y, [None] * (len(y) * (copies - 1))]
        with tempfile.TemporaryDirectory() as folder:
            data = corpora.write(x * copies, labels, Path(folder))
            peaks[f"{len(labels):,} rows"] = _peak(
                "train", data, "--out", f"{folder}/m"
            )
    report("Command line, Banking77 repeated, peak memory", peaks, "MB")


def _cpu_seconds(job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def auto():
    x, truth, x_test, _ = corpora.load("banking77")
    features, y = corpora.embeddings(x, x_test)[0], corpora.few(truth, 5, 0)
    jobs = {
        "DNNUOClassifier": lambda: dn.DNNUOClassifier(random_state=0).fit(features, y),
        "suggest_rows": lambda: dn.suggest_rows(features, y, 77),
    }
    report(
        "10,003 × 384, 77 classes",
        {k: _cpu_seconds(job) for k, job in jobs.items()},
        "CPU s",
        compared=False,
    )
    rng, seconds = np.random.default_rng(0), {}
    for rows, classes in (2500, 100), (25_000, 100), (10_000, 100), (10_000, 1000):
        truth = np.arange(rows) % classes
        x = (
            rng.normal(0, 0.4, (classes, 384))[truth] + rng.normal(size=(rows, 384))
        ).astype("float32")
        y = dn.data.hide_labels(truth, 3 * classes, 0)
        seconds[f"{rows:,} rows, {classes:,} classes"] = _cpu_seconds(
            lambda x=x, y=y: dn.DNNUOClassifier(random_state=0).fit(x, y)
        )
    report("Fit on 384 values, 3 labels a class", seconds, "CPU s", compared=False)


if __name__ == "__main__":
    for part in embedding, command, memory, auto:
        if not sys.argv[1:] or part.__name__ in sys.argv:
            part()

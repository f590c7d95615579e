"""Every notebook, docstring example and code block runs."""

import doctest
import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import keras
import nbclient
import nbformat
import numpy as np
import pytest

import dnnuo_tf as dn
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DNNUO_QUICK", "1")
    monkeypatch.setenv("DNNUO_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv(
        "PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    yield
    assert not (tmp_path / "cache").exists(), "something tried to download a data set"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page):
    """`python` and `bash` blocks run in order. `sh` ones install or serve."""
    namespace = {}
    for language, code in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        assert language in ("python", "bash", "sh", "text", "json")
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language in ("bash", "sh"):
            subprocess.run(
                ["bash", "-e" if language == "bash" else "-n", "-c", code], check=True
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\w\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert not [link for link in links if not (page.parent / link).exists()]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem
)
def test_notebooks(path):
    notebook = nbformat.read(path, 4)
    assert any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=str(path.parent), timeout=300)


def test_docstring_examples():
    names = {"np": np, "keras": keras, "Dense": keras.layers.Dense, **vars(dn.layers)}
    results = [
        doctest.testmod(importlib.import_module(module.name), extraglobs=names)
        for module in pkgutil.walk_packages(dn.__path__, "dnnuo_tf.")
    ]
    failed, attempted = np.sum(results, axis=0)
    assert failed == 0 < attempted

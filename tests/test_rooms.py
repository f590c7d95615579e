import re

import pytest

from tests.helpers import ROOT

ROOMS = [
    "estimators",
    "reporting",
    "training",
    "serving",
    "inputs",
    "guessing",
    "models",
    "data",
    "layers",
    "numerics",
]
SOURCES = [
    p for p in ROOT.glob("dnnuo_tf/**/*.py") if p != ROOT / "dnnuo_tf/__init__.py"
]


@pytest.mark.parametrize("room", ROOMS)
def test_imports_point_down_and_only_to_public_keras(room):
    paths = [p for p in SOURCES if p.relative_to(ROOT).parts[1] == room]
    assert paths
    above = "|".join(ROOMS[: ROOMS.index(room)]) or "nothing"
    for path in paths:
        imports = "\n".join(
            re.findall(r"^\s*(?:from|import) .*", path.read_text("utf-8"), re.M)
        )
        assert not re.search(
            rf"dnnuo_tf(\.| import .*)\b({above})\b|keras\.src", imports
        ), path

import gc
import os

# Compiling, not running, is what takes the time in these tiny models.
os.environ["XLA_FLAGS"] = (
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes"
)

import keras
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15)
settings.load_profile("seeded")

# Tracing makes so many objects that collecting them would take a tenth of the time.
gc.set_threshold(100_000)

# Together these take about a minute. Every other test is marked `slow`.
QUICK = (
    "tests/data/",
    "tests/guessing/",
    "tests/inputs/test_table.py",
    "tests/layers/",
    "tests/models/test_against_reference.py",
    "tests/test_rooms.py",
)


def pytest_itemcollected(item):
    if not item.nodeid.startswith(QUICK):
        item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("tensorflow") and keras.config.backend() != "tensorflow":
        pytest.skip("needs the TensorFlow backend")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["DNNUO_CACHE"] = str(tmp_path_factory.mktemp("embeddings"))


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)
    yield
    keras.config.set_dtype_policy("float32")


@pytest.fixture
def rng():
    return np.random.default_rng(0)

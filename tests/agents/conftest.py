import importlib.util

import numpy as np
import pytest

from helpers import unavailable
from mazelab_agents.networks import runtime

HAS_TENSORFLOW = importlib.util.find_spec("tensorflow") is not None
if HAS_TENSORFLOW:
    runtime.start_tensorflow(threads=1)


class Missing(pytest.File):
    def collect(self):
        unavailable("the agent extra is not installed")


def pytest_pycollect_makemodule(module_path, parent):
    return None if HAS_TENSORFLOW else Missing.from_parent(parent, path=module_path)


@pytest.fixture
def random():
    return np.random.default_rng(0)

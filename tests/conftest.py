import os

import pytest
from hypothesis import HealthCheck, settings

from helpers import egl_problem, unavailable

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Other trainers import TensorFlow before the agent can choose this, and a run here would then
# round differently from one in a child process.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MAZELAB_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def egl():
    if problem := egl_problem():
        unavailable(problem)
    return "egl"


@pytest.fixture(params=["cpu", "egl"])
def renderer(request):
    return request.getfixturevalue("egl") if request.param == "egl" else "cpu"

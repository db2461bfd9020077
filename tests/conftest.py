import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import fabdispatch

# Tests already run on both cores, and torch slows badly when its threads fight for them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data files, which the project does not redistribute."""
    if "FABDISPATCH_DATA" not in os.environ:
        pytest.skip("set FABDISPATCH_DATA to a folder that holds fab/SMT2020_HVLM and the like")
    return Path(os.environ["FABDISPATCH_DATA"])


@pytest.fixture(scope="session")
def expert_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "expert.parquet"
    fabdispatch.record(path, decisions=10_000, workers=1)
    return path


@pytest.fixture(scope="session")
def paper_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "paper.parquet"
    fabdispatch.record(path, policy="paper-expert", decisions=10_000, workers=1)
    return path

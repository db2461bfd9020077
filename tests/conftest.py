import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data files, which the project does not redistribute."""
    if "FABDISPATCH_DATA" not in os.environ:
        pytest.skip("set FABDISPATCH_DATA to a folder that holds fab/SMT2020_HVLM and the like")
    return Path(os.environ["FABDISPATCH_DATA"])

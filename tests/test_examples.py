import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.py"))
PRINTS = {
    "gymnasium_loop": [
        r"at_random: \d+ steps, return -([\d.]+), cost \1\n",
        r"by_rule: \d+ steps, return -([\d.]+), cost \1\n",
    ],
    "imitation": [r"Recorded 6,000", r"Accuracy: (9\d|100)\.", r"learned\S* +[\d.]+ ±"],
    "masked_ppo": [r"ppo +active .* -[\d.]+ ±"],  # Shorter schedules than random's.
    "own_expert": [
        r"forgotten lot: .*its waiting time is (above|at least) 8 h",
        r"nearly done: .*its completeness is (above|at least) 0\.9",
    ],
    "own_log": [r"(?i)accuracy"],
    "own_network": [r"mine +[\d.]+ ±"],
    "own_policy": [
        r"Best on the tuning seeds: patience \d+",
        r"seeds 1000000 to",
        r"mine +[\d.]+ ±",
    ],
}
WRITES = {"imitation": {"expert.parquet", "learned.safetensors", "training.html"}}


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_an_example_runs_in_an_empty_folder(script, tmp_path):
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )

    assert result.returncode == 0, result.stderr
    for pattern in PRINTS[script.stem]:
        assert re.search(pattern, result.stdout), result.stdout
    assert WRITES.get(script.stem, set()) <= {path.name for path in tmp_path.iterdir()}

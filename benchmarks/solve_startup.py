"""How long `fabdispatch solve ta01` takes to answer, once compiled code is cached.

python benchmarks/solve_startup.py
"""

import os
import statistics
import subprocess
import sys

TARGET = 1.5  # Seconds.


def cpu_seconds(policy):
    before = os.times()
    command = [sys.executable, "-m", "fabdispatch", "solve", "ta01", "--policy", policy]
    subprocess.check_output(command)
    after = os.times()
    return (after.children_user + after.children_system) - (
        before.children_user + before.children_system
    )


if __name__ == "__main__":
    for policy in ("mwr", "pretrained"):
        cpu_seconds(policy)  # This fills the cache.
        seconds = statistics.median(cpu_seconds(policy) for _ in range(5))
        print(f"solve ta01 --policy {policy}: {seconds:.2f} CPU seconds (target {TARGET})")

"""Job-shop speed beside JSSEnv, jumanji and job-shop-lib, on the same instances in one run.

python -m venv PEERS && PEERS/bin/pip install -r benchmarks/peers.txt
python benchmarks/jobshop_speed.py PEERS/bin/python

jobshop_peers.py says how each peer is driven.
"""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jobshop_peers
import numpy as np
from jobshop_peers import EPISODES, per_cpu_second

import fabdispatch

INSTANCES = {"15x15": "ta01", "30x20": "ta41", "100x20": "ta71"}


def single(instance):
    env, draw = gym.make("JobShopDispatch-v0", instance=instance), random.Random(0).random
    env.reset(seed=0)

    def episode():
        (observation, _), done = env.reset(), False
        while not done:
            action = int(draw() * np.count_nonzero(observation["mask"]))
            observation, _, done, _, _ = env.step(action)
        return len(instance.durations)

    return per_cpu_second(episode)


def vector(instance, steps=100):
    envs = gym.make_vec("JobShopDispatch-v0", num_envs=EPISODES, instance=instance)
    rng = np.random.default_rng(0)
    observation, info = envs.reset(seed=0)

    def work():
        nonlocal observation, info
        before, finished = int(info["operations"].sum()), 0
        for draws in rng.random((steps, EPISODES)):
            # An episode that has just ended restarts in this step, and its count with it.
            finished += np.count_nonzero(info["operations"] == len(instance.durations))
            actions = (draws * observation["mask"].sum(axis=1)).astype(np.int64)
            observation, _, _, _, info = envs.step(actions)
        return finished * len(instance.durations) + int(info["operations"].sum()) - before

    return per_cpu_second(work)


def rule(instance):
    return per_cpu_second(lambda: len(fabdispatch.solve(instance, "mwr").times))


COMPARISONS = (
    ("single environment", single, "JSSEnv", 8),
    (f"vector environment, {EPISODES}", vector, "jumanji", 20),
    ("mwr rule", rule, "job-shop-lib", 100),
)


def measure(instance, python):
    # The peers must not see this interpreter's packages.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output = subprocess.check_output(
        [python, jobshop_peers.__file__], input=json.dumps(instance.jobs), text=True, env=variables
    )
    peers = json.loads(output.splitlines()[-1])
    return peers | {label: ours(instance) for label, ours, _, _ in COMPARISONS}


def show(label, values, style=",.0f"):
    print(f"{label:<34}" + "".join(f"{value:>12{style}}" for value in values), flush=True)


def main():
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    show("Operations a CPU second", INSTANCES, "")
    sizes = [measure(fabdispatch.load_instance(name), sys.argv[1]) for name in INSTANCES.values()]
    for label, _, peer, target in COMPARISONS:
        show(label, [rates[label] for rates in sizes])
        for name in sorted(name for name in sizes[0] if name.startswith(peer)):
            show(f"  {name}", [rates[name] for rates in sizes])
            show(f"    ratio (target {target})", [r[label] / r[name] for r in sizes], ",.1f")
    print()
    for jobs, machines in (1000, 100), (5000, 20):
        seconds = jobs * machines / rule(fabdispatch.generate("taillard", jobs, machines, 0))
        print(f"mwr on {jobs}x{machines}: {seconds:.3f} CPU seconds (target 2)", flush=True)


if __name__ == "__main__":
    main()

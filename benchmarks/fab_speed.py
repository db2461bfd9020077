"""The fab's speed in bare SimPy timeouts, through Python, Gymnasium and the command line.

python benchmarks/fab_speed.py DATA    # DATA holds fab/SMT2020_HVLM
"""

import copy
import json
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
from yardstick import in_timeouts, seconds_per_timeout

import fabdispatch
from fabdispatch.rules import FAB_RULES


def show(label, timeouts, rate, unit):
    print(f"{label:<46}{timeouts:6.1f} timeouts a {unit:<9}{rate:10,.0f} a second", flush=True)


def lot_steps(label, simulation, policy, days, rounds=10):
    def work():
        before = simulation.floor.lot_steps
        simulation.run(simulation.day + days / rounds, policy)
        return simulation.floor.lot_steps - before

    show(label, *in_timeouts(work, rounds), "lot-step")


def env_steps(label, steps, **options):
    env = gym.make("FabDispatch-v0", days=3000, **options)
    env.reset(seed=0)

    def work():
        for _ in range(steps):
            env.step(0)
        return steps

    show(label, *in_timeouts(work, 10), "step")


def enlarged(factor):
    """The default fab with `factor` times the tools and the lots."""
    model = fabdispatch.load_fab().model_dump(exclude_none=True)
    for group in model["groups"].values():
        group["tools"] *= factor
    for lots in model["lot_types"].values():
        for entry in (*lots["releases"], *lots["wip"]):
            entry["lots"] *= factor
    return model


def command_line(label, fab, days):
    arguments = f"--days {days} --warmup 0 --replications 1 --workers 1 --json".split()
    start = time.perf_counter()
    command = [sys.executable, "-m", "fabdispatch", "evaluate", "--fab", str(fab), *arguments]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = (time.perf_counter() - start) / json.loads(output)["runs"][0]["lot_steps"]
    show(label, seconds / seconds_per_timeout(), 1 / seconds, "lot-step")


def main():
    hvlm, lvhm = (Path(sys.argv[1]) / f"fab/SMT2020_{name}" for name in ("HVLM", "LVHM"))
    start = fabdispatch.Simulation(hvlm)
    start.run(2)
    lot_steps("HVLM, model", copy.deepcopy(start), None, 60, rounds=30)
    for name, rule in FAB_RULES.items():
        lot_steps(f"HVLM, {name}", copy.deepcopy(start), rule, 20)
    lot_steps("HVLM, expert", start, fabdispatch.load_policy("expert"), 3)
    lot_steps("LVHM, model", fabdispatch.Simulation(lvhm), None, 20)
    lot_steps("default, model", fabdispatch.Simulation(), None, 300)
    lot_steps("default ten times over, model", fabdispatch.Simulation(enlarged(10)), None, 30)
    env_steps("default, env.step", 10_000)
    env_steps("default, env.step, paper features", 10_000, features="paper")
    env_steps("default, env.step, ragged", 10_000, observation="ragged")
    env_steps("default ten times over, env.step", 10_000, fab=enlarged(10), max_candidates=1000)
    env_steps("HVLM, env.step", 10_000, fab=hvlm, warmup=1)
    command_line("default, evaluate command, 300 days", "default", 300)
    command_line("HVLM, evaluate command, 60 days", hvlm, 60)


if __name__ == "__main__":
    main()

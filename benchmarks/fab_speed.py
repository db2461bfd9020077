"""The fab's speed in bare SimPy timeouts, through Python, Gymnasium and the command line.

python benchmarks/fab_speed.py DATA [SIZE]

DATA holds fab/SMT2020_HVLM. SIZE, from 0 to 1, is the share of the rounds to run.
All times are CPU times.
"""

import copy
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
from yardstick import in_timeouts, seconds_per_timeout

import fabdispatch
from fabdispatch.rules import FAB_RULES

SIZE = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0


def show(label, timeouts, rate, unit):
    print(f"{label:<46}{timeouts:6.1f} timeouts a {unit:<9}{rate:10,.0f} a second", flush=True)


def rounds_of(full):
    return max(round(SIZE * full), 1)


def lot_steps(label, simulation, policy, days, rounds=10):
    simulation.run(simulation.day + 0.1, policy)  # Compiling is not timed.

    def work():
        before = simulation.floor.lot_steps
        simulation.run(simulation.day + days / rounds, policy)
        return simulation.floor.lot_steps - before

    timeouts, rate = in_timeouts(work, rounds_of(rounds))
    show(label, timeouts, rate, "lot-step")
    return timeouts


def env_steps(label, steps, **options):
    env = gym.make("FabDispatch-v0", days=3000, **options)
    env.reset(seed=0)
    env.step(0)

    def work():
        for _ in range(steps):
            env.step(0)
        return steps

    show(label, *in_timeouts(work, rounds_of(10)), "step")


def enlarged(factor):
    """The default fab with `factor` times the tools and the lots."""
    model = fabdispatch.load_fab().model_dump(exclude_none=True)
    for group in model["groups"].values():
        group["tools"] *= factor
    for lots in model["lot_types"].values():
        for entry in (*lots["releases"], *lots["wip"]):
            entry["lots"] *= factor
    return model


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def learned_against_atcs():
    """A network of the usual size, imitated from the expert's log, on the default fab."""
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder, "expert.parquet"), Path(folder, "learned.safetensors")
        fabdispatch.record(log, decisions=2000, workers=1)
        fabdispatch.train(log, out, epochs=1)
        model = fabdispatch.load_policy(out)
    learned = lot_steps("default, learned from expert", fabdispatch.Simulation(), model, 300)
    atcs = lot_steps("default, atcs", fabdispatch.Simulation(), FAB_RULES["atcs"], 300)
    print(f"{'default, learned over atcs':<46}{learned / atcs:6.2f} times", flush=True)


def command_line(label, fab, days):
    arguments = f"--days {days} --warmup 0 --replications 1 --workers 1 --json".split()
    start = children_seconds()
    command = [sys.executable, "-m", "fabdispatch", "evaluate", "--fab", str(fab), *arguments]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = (children_seconds() - start) / json.loads(output)["runs"][0]["lot_steps"]
    show(label, seconds / seconds_per_timeout(), 1 / seconds, "lot-step")


def main():
    hvlm, lvhm = (Path(sys.argv[1]) / f"fab/SMT2020_{name}" for name in ("HVLM", "LVHM"))
    start = fabdispatch.Simulation(hvlm)
    start.run(2)
    lot_steps("HVLM, model", copy.deepcopy(start), None, 60, rounds=30)
    for name, rule in FAB_RULES.items():
        lot_steps(f"HVLM, {name}", copy.deepcopy(start), rule, 20)
    lot_steps("HVLM, pretrained", copy.deepcopy(start), fabdispatch.load_policy("pretrained"), 20)
    lot_steps("HVLM, expert", start, fabdispatch.load_policy("expert"), 3)
    lot_steps("LVHM, model", fabdispatch.Simulation(lvhm), None, 20)
    lot_steps("default, model", fabdispatch.Simulation(), None, 300)
    lot_steps("default ten times over, model", fabdispatch.Simulation(enlarged(10)), None, 30)
    learned_against_atcs()
    env_steps("default, env.step", 10_000)
    env_steps("default, env.step, look-ahead", 10_000, features="lookahead")
    env_steps("default, env.step, paper features", 10_000, features="paper")
    env_steps("default, env.step, ragged", 10_000, observation="ragged")
    env_steps("default ten times over, env.step", 10_000, fab=enlarged(10), max_candidates=1000)
    env_steps("HVLM, env.step", 10_000, fab=hvlm, warmup=1)
    env_steps("HVLM, env.step, look-ahead", 10_000, fab=hvlm, warmup=1, features="lookahead")
    command_line("default, evaluate command, 300 days", "default", 300)
    command_line("HVLM, evaluate command, 60 days", hvlm, 60)


if __name__ == "__main__":
    main()

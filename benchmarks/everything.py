"""Every feature through Python, Gymnasium and the command line, at one size and at ten times it.

python benchmarks/everything.py [WORD]              # only the rows whose name holds the word
python benchmarks/everything.py --against FOLDER    # beside another checkout, such as a release

One worker runs. CPU seconds suffer less from a busy machine than those by the clock. The command's
time less Python's is its start-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import pandas as pd
from click.testing import CliRunner
from tabulate import tabulate

import fabdispatch
from fabdispatch.cli import commands
from fabdispatch.efficiency import labels

COLUMNS = "Python", "At 10 times", "Command", "At 10 times"
# Defaults differ between releases, and each must simulate the same days.
WINDOW = "--days 30"
if any(option.name == "settle" for option in commands.commands["evaluate"].params):
    WINDOW += " --settle 0"

# n is 1 or 10, and `prepare` makes the files whose names hold it.
LINES = {
    "record, 5,000 decisions": "record --decisions {n}000*5 --out log{n}.parquet --workers 1",
    "train, 2 epochs": "train log{n}.parquet --epochs 2 --out net{n}",
    "train on CSV": "train log{n}.csv --decision decision --chosen chosen --epochs 2 --out x",
    "predict": "predict net1 log{n}.parquet --out scores.csv",
    "dagger, 2,000 decisions": "dagger --decisions {n}000*2 --epochs 2 --out x --workers 1",
    "export to ONNX": "export net{n} --out x.onnx",
    "export to Minari": "minari log{n}.parquet --dataset bench/run{run}-v0",
    "evaluate atcs, 4 x 30 days": "evaluate --policy atcs {window} --replications {n}*4 "
    "--workers 1",
    "evaluate expert, 30 days": "evaluate --policy expert {window} --replications {n} --workers 1",
    "evaluate pretrained, 30 days": "evaluate --policy pretrained {window} --replications {n} "
    "--workers 1",
    "evaluate with a report": "evaluate {window} --replications {n}*2 --report x.html --workers 1",
    "finetune in a fab": "finetune net1 --days 2 --episodes {n}*32 --shards 1 --replications 2 "
    "--out x --workers 1",
    "finetune in job shops": "finetune pretrained --jobshop 15x15 --episodes {n}*512 "
    "--replications 32 --out x --workers 1",
    "solve by mwr, 20x15": "solve shop{n}.txt --policy mwr",
    "solve by pretrained, 16 samples": "solve shop{n}.txt --policy pretrained --samples 16",
    "solve by tabu, 50,000 moves": "solve shop{n}.txt --moves 50000",
    "solve by cpsat, 1 s": "solve shop{n}.txt --policy cpsat --seconds 1",
    "record job shops": "record --jobshop 15x15 --policy mwr --decisions {n}000*5 "
    "--out x.parquet --workers 1",
    "efficiency label, 40 8x8": "efficiency label --size 8x8 --count {n}*40 --out {run}.csv "
    "--workers 1",
    "efficiency train": "efficiency train labels{n}.csv --out efficiency --workers 1",
    "efficiency rank": "efficiency rank labels{n}.csv",
    "efficiency features": "efficiency features shop{n}.txt",
    "efficiency predict": "efficiency predict shop{n}.txt",
    "--help": "--help",
}


def arguments(line, n):
    words = line.format(n=n, run=time.monotonic_ns(), window=WINDOW).split()
    return [str(int(w.split("*")[0]) * int(w.split("*")[1])) if "*" in w else w for w in words]


def cpu_seconds():
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


def seconds(work):
    clock, cpu = time.perf_counter(), cpu_seconds()
    work()
    return {"CPU": cpu_seconds() - cpu, "clock": time.perf_counter() - clock}


def in_python(line, n):
    """The public function behind the command, in this process, whose imports are done."""
    result = CliRunner().invoke(commands, arguments(line, n))
    assert result.exit_code == 0, result.output


def as_command(line, n):
    command = [sys.executable, "-m", "fabdispatch", *arguments(line, n)]
    subprocess.run(command, check=True, capture_output=True)


def episode(name, **options):
    env = gym.make(name, **options)
    env.reset(seed=0)
    while not any(env.step(0)[2:4]):
        pass


def vector_steps(count):
    envs = gym.make_vec("JobShopDispatch-v0", num_envs=count)
    envs.reset(seed=0)
    for _ in range(1000):
        envs.step([0] * count)


EPISODES = {
    "FabDispatch-v0, 30 days": lambda n: episode("FabDispatch-v0", days=30 * n),
    "JobShopDispatch-v0, 100x20": lambda n: episode(
        "JobShopDispatch-v0", jobs=100 * n, machines=20
    ),
    "make_vec, 1,000 steps of 64": lambda n: vector_steps(64 * n),
}


def prepare(n, lines):
    """Make the files that these lines read."""
    fabdispatch.write_instance(fabdispatch.generate("taillard", 20 * n, 15, 0), f"shop{n}.txt")
    if any("labels{n}" in line for line in lines):
        shipped = labels.by_size(labels.read_labels())
        labels.write_labels(shipped["10x10"][: 50 * n], f"labels{n}.csv")
    if any("log{n}" in line or "net" in line for line in lines):
        fabdispatch.record(f"log{n}.parquet", decisions=5000 * n, workers=1)
        fabdispatch.train(f"log{n}.parquet", f"net{n}", epochs=1)
        table = pd.read_parquet(f"log{n}.parquet").drop(columns=["rule_choice", "override"])
        table.to_csv(f"log{n}.csv", index=False)


def measure(word):
    """Each row's seconds for each of COLUMNS, with whichever package this process imported."""
    os.environ["MINARI_DATASETS_PATH"] = "minari"
    for n in (1, 10):
        prepare(n, [line for name, line in LINES.items() if word in name])
    rows = {}
    works = {name: partial(in_python, line) for name, line in LINES.items()} | EPISODES
    for name, work in works.items():
        if word in name:
            work(1)  # Keeps compiling and importing out of Python's figures.
            ways = [work, partial(as_command, LINES[name])] if name in LINES else [work]
            rows[name] = [seconds(partial(way, n)) for way in ways for n in (1, 10)]
            print(name, *(f"{x['CPU']:.3g}" for x in rows[name]), file=sys.stderr, flush=True)
    return rows


def measure_checkout(checkout, word):
    """Run this script's rows on the package in `checkout`, in a new process and folder."""
    if not (checkout / "fabdispatch").is_dir():
        sys.exit(f"{checkout} holds no fabdispatch package")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).resolve(), "--json", "times.json", "--", word]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
        subprocess.run(command, cwd=folder, env=environment, check=True)
        return json.loads(Path(folder, "times.json").read_text())


def show(title, rows):
    print(f"\n{title}\n\n{tabulate(rows, ['Work', *COLUMNS], 'github', floatfmt='.3g')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    parser.add_argument("--json", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.json:
        options.json.write_text(json.dumps(measure(options.word)))
        return
    ours = measure_checkout(Path(__file__).parent.parent, options.word)
    for kind in ("CPU", "clock"):
        show(f"Seconds, {kind}", [[name, *(x[kind] for x in ours[name])] for name in ours])
    if options.against:
        theirs = measure_checkout(options.against, options.word)
        rows = [
            [name, *(a["CPU"] / b["CPU"] for a, b in zip(ours[name], theirs[name], strict=True))]
            for name in ours
        ]
        show(f"CPU time over that of {options.against}; above 1 is slower", rows)


if __name__ == "__main__":
    main()

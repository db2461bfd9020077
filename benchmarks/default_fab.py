"""The rules, the experts and a learned policy on the frozen benchmark.

It also redraws the picture in docs/results.md.

python benchmarks/default_fab.py
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fabdispatch
from fabdispatch.evaluation.fab.report import draw_costs
from fabdispatch.evaluation.page import render_plot
from fabdispatch.rules import FAB_RULES


def main():
    with tempfile.TemporaryDirectory() as folder:
        recording = fabdispatch.record(Path(folder) / "log", progress=True)
        log = fabdispatch.read_log(recording.path)
    training = fabdispatch.train(log, progress=True)
    policies = {name: name for name in [*FAB_RULES, "model", "expert", "paper-expert"]}
    comparison = fabdispatch.evaluate(
        policies=policies | {"learned": training.model}, progress=True
    )
    print(
        recording, f"Median candidates: {np.median(log.sizes):g}", training, comparison, sep="\n\n"
    )
    print("stepper:", comparison.summary["model"]["tool_groups"]["stepper"])
    picture = render_plot(partial(draw_costs, comparison), height=4)
    (Path(__file__).parent.parent / "docs/comparison.png").write_bytes(picture)


if __name__ == "__main__":
    main()

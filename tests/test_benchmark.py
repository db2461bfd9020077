"""The frozen benchmark: the default fab, the two experts and the test seeds."""

import hashlib
import json
import zlib

import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import fabdispatch
from fabdispatch import TEST_SEEDS, Simulation, choose, load_fab, load_policy, read_log

FROZEN = "-v0 promises this to users; a changed benchmark needs a new id"


def test_the_default_fab_and_the_test_seeds_are_frozen():
    text = json.dumps(load_fab().model_dump(exclude_defaults=True), sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "62b1e830a4ada789", FROZEN
    assert tuple(range(1_000_000, 1_000_020)) == TEST_SEEDS, FROZEN


@pytest.mark.parametrize(
    ("name", "checksum", "cost"),
    [("expert", 584321971, 45123.59), ("paper-expert", 3396399031, 49911.89)],
)
def test_the_experts_and_the_engine_are_frozen(name, checksum, cost):
    simulation, expert, choices = Simulation(seed=1), load_policy(name), []
    simulation.take_control()
    while simulation.advance(25 * 1440):
        choices.append(choose(expert, simulation.decision()))
        simulation.start(choices[-1])
    assert zlib.crc32(str(choices).encode()) == checksum, FROZEN
    assert simulation.floor.totals().cost == pytest.approx(cost, abs=0.01), FROZEN


def test_the_default_fab_has_the_shape_that_is_promised(expert_log):
    fab = load_fab()
    assert sum(group.tools for group in fab.groups.values()) == 40 and len(fab.groups) >= 10
    assert len(fab.routes) >= 3 and min(map(len, fab.routes.values())) >= 40
    assert np.median(read_log(expert_log).sizes) >= 5
    summary = fabdispatch.evaluate(days=150, replications=2, seed=0, workers=1).summary["model"]
    busy = {
        name: shares["processing"]["mean"] + shares["setup"]["mean"]
        for name, shares in summary["tool_groups"].items()
    }
    assert max(busy, key=busy.get) == "stepper" and 0.90 <= busy["stepper"] <= 0.95
    assert not summary["wip_keeps_growing"]


def test_the_expert_overrides_10_to_30_percent_and_uses_every_override(expert_log):
    log = read_log(expert_log)
    assert 0.1 <= log.overridden.mean() <= 0.3
    assert {log.overrides[code] for code in log.override} == set(log.overrides) - {"slip"}


def test_the_expert_costs_significantly_less_than_its_base_rule():
    comparison = fabdispatch.evaluate(
        policies=["fifo", "expert"], replications=6, seed=0, workers=1
    )
    assert comparison.summary["expert"]["versus"]["cost"]["high"] < 0


def test_the_paper_expert_needs_only_table_1_and_defeats_a_linear_ranker(paper_log):
    log, expert = read_log(paper_log), load_policy("paper-expert")
    assert (len(log.schema.status), len(log.schema.candidates)) == (3, 5)
    assert all(choose(expert, log[i]) == log.chosen[i] for i in range(0, len(log), 5))

    # Status columns cancel in a pair. The ranker is scored on its own training data, to its credit.
    numbers = StandardScaler().fit_transform(log.candidates[:, 1:4])
    rows = np.c_[
        numbers, OneHotEncoder(sparse_output=False).fit_transform(log.candidates[:, [0, 4]])
    ]
    winners = np.repeat(log.offsets[:-1] + log.chosen, log.sizes)
    pairs = (rows[winners] - rows)[winners != np.arange(len(rows))]
    signs = np.resize([1, -1], len(pairs))
    ranker = LinearSVC(fit_intercept=False).fit(pairs * signs[:, None], signs)
    picks = [
        scores.argmax() for scores in np.split(ranker.decision_function(rows), log.offsets[1:-1])
    ]
    assert 0.5 < np.mean(picks == log.chosen) <= 0.92

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner

import fabdispatch
from fabdispatch._util.ragged import offsets_of
from fabdispatch.agents.experts.built_in import PAPER_EXPERT
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.cli.reproduce import reproduce
from fabdispatch.datasets.logs.log import Log
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError
from fabdispatch.papers.selection import study
from fabdispatch.papers.selection.boosting import tuned_lightgbm
from fabdispatch.papers.selection.budget import Budget
from fabdispatch.papers.selection.cells import remembered
from fabdispatch.papers.selection.features import shuffled, with_products
from fabdispatch.papers.selection.outcome import Outcome
from fabdispatch.papers.selection.padded import (
    CNN,
    SLOTS,
    FullyConnected,
    PaddedLinear,
    trained_padded,
)
from fabdispatch.papers.selection.ranksvm import tuned_ranksvm
from fabdispatch.papers.selection.table import PAPER, Reproduction

TINY = Budget(
    decisions=300,
    seeds=2,
    vlcnn_epochs=2,
    context_epochs=1,
    single_passes=0.1,
    cnn_passes=1,
    fully_connected_passes=1,
    svm_decisions=60,
    svm_landmarks=20,
    rounds=3,
)


def log_of(schema, status, candidates, sizes, chosen):
    zeros = np.zeros(len(sizes), np.int64)
    tables = np.array(status, np.float32), np.array(candidates, np.float32)
    chosen = np.array(chosen)
    return Log(schema, *tables, offsets_of(sizes), chosen, chosen, zeros, ("",), zeros, zeros)


def toy(choose, decisions=800, size=4):
    """Queues of one number, where `choose(mode, values)` gives the chosen row."""
    rng = np.random.default_rng(0)
    modes, values = rng.integers(2, size=decisions), rng.random((decisions, size))
    schema = Schema((Column("mode", categories=("low", "high")),), (Column("value"),))
    chosen = list(map(choose, modes, values))
    return log_of(schema, modes[:, None], values.reshape(-1, 1), [size] * decisions, chosen)


def by_mode(mode, values):
    return values.argmax() if mode else values.argmin()


BASELINES = {
    "CNN": lambda log: trained_padded(log, CNN, batch=32, passes=8, rate=3e-3),
    "Fc": lambda log: trained_padded(log, FullyConnected, batch=32, passes=15, rate=1e-2),
    "RankSVM": lambda log: tuned_ranksvm(log, (None, 0.3), (0.1, 10), landmarks=30),
    "LightGBM": lambda log: tuned_lightgbm(log, (2, 31), rounds=30),
}


@pytest.fixture(scope="module")
def reproduction(tmp_path_factory):
    return study.reproduce_selection(tmp_path_factory.mktemp("study"), workers=1, budget=TINY)


def test_shuffling_moves_rows_within_their_decision_and_the_choices_with_them():
    log = toy(by_mode)
    log = replace(log, rule_choice=np.zeros(len(log), np.int64))
    mixed = shuffled(log, np.random.default_rng(0))

    before, after, each = log.candidates.reshape(-1, 4), mixed.candidates.reshape(-1, 4), range(800)
    assert np.array_equal(np.sort(before), np.sort(after))
    assert np.array_equal(before[each, log.chosen], after[each, mixed.chosen])
    assert np.array_equal(before[:, 0], after[each, mixed.rule_choice])
    assert np.bincount(mixed.rule_choice) / 800 == pytest.approx([0.25] * 4, abs=0.05)


def test_product_features_by_hand():
    numbers = map(Column, ("waiting_time", "total_process_time", "completeness"))
    schema = Schema(
        (Column("current_process", categories=("a", "b")), Column("queue_length")),
        (Column("next_process", categories=("a", "b")), *numbers),
    )
    rows = [[0, 1, 10, 0.1], [1, 2, 10, 0.2], [1, 3, 40, 0.5], [0, 4, 0, 0], [0, 5, 0, 0]]
    log = with_products(log_of(schema, [[1, 3], [1, 2]], rows, [3, 2], [0, 0]))

    # The first queue's mean age is 20. The second has only new lots, which are equally old.
    expected = {
        "age_ratio": [0.5, 0.5, 2, 1, 1],
        "process_share": [1 / 3, 2 / 3, 2 / 3, 1, 1],
        "same_process": [0, 1, 1, 0, 0],
        "total_process_time_x_age_ratio": [5, 5, 80, 0, 0],
        "waiting_time_x_process_share": [1 / 3, 4 / 3, 2, 4, 5],
        "completeness_x_queue_length": [0.3, 0.6, 1.5, 0, 0],
    }
    for name, values in expected.items():
        assert log.column(name) == pytest.approx(values), name
    assert log.candidates.shape == (5, 4 + 12)


def test_skipping_empty_slots_equals_a_layer_over_all_100():
    generator = torch.Generator().manual_seed(0)
    layer, rows = PaddedLinear(row=3, width=5, longest=6), torch.randn(6, 3, generator=generator)
    real = torch.arange(SLOTS) < torch.tensor([[2], [4]])
    padded, weights = torch.zeros(2, SLOTS, 3), torch.randn(SLOTS * 3, 5, generator=generator)
    padded[real], weights[:18] = rows, layer.weight.detach()

    whole, short = padded.flatten(1) @ weights.requires_grad_(), layer(rows, real)
    (whole.square().sum() + short.square().sum()).backward()
    torch.testing.assert_close(short, whole)
    torch.testing.assert_close(layer.weight.grad, weights.grad[:18])
    assert not weights.grad[18:].any()


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_a_rule_that_depends_on_the_status(name):
    # Ignoring the status scores a half at best.
    assert BASELINES[name](toy(by_mode)).test > 0.8


@pytest.mark.parametrize("name", BASELINES)
def test_test_decisions_play_no_part_in_tuning(name):
    log = toy(by_mode, decisions=200)
    wrong, test = log.chosen.copy(), split(log).test
    wrong[test] = (wrong[test] + 1) % 4

    honest, spoiled = BASELINES[name](log), BASELINES[name](replace(log, chosen=wrong))
    assert (honest.details, honest.validation) == (spoiled.details, spoiled.validation)
    assert spoiled.test < honest.test


def test_position_earns_a_padded_network_nothing_once_rows_are_shuffled():
    log = toy(lambda mode, values: 0)
    assert BASELINES["Fc"](log).test == 1
    assert BASELINES["Fc"](shuffled(log, np.random.default_rng(0))).test < 0.45


def test_a_padded_network_refuses_a_longer_queue():
    with pytest.raises(InputError, match="at most 100 candidates"):
        BASELINES["CNN"](toy(by_mode, decisions=20, size=101))


def test_a_cell_is_computed_again_only_for_new_settings_or_after_damage(tmp_path):
    counter = iter(range(10))

    def cell(**settings):
        return remembered(tmp_path, "a", settings, lambda: Outcome(0, 0, next(counter), 0, {})).test

    assert [cell(seed=0), cell(seed=1), cell(seed=0)] == [0, 1, 0]
    for path in tmp_path.iterdir():
        path.write_text("{")
    assert cell(seed=0) == 2


def test_the_order_is_computed_with_batch_sizes_chosen_on_validation(tmp_path):
    outcomes = {
        features: {
            name: [Outcome(train, test, test, None, {})] for name, (train, test) in rows.items()
        }
        for features, rows in PAPER.items()
    }
    result = Reproduction(outcomes, TINY, 0, tmp_path)
    assert result.order_held("raw") and result.order_held("product")

    outcomes["raw"]["CNN 128"] = [Outcome(1, validation=0.5, test=0.93, overridden=0, details={})]
    assert result.order_held("raw")  # CNN 1 is still the better in validation, with 0.5332.
    outcomes["raw"]["CNN 128"] = [Outcome(1, validation=0.6, test=0.93, overridden=0, details={})]
    assert not result.order_held("raw")
    assert "did not hold: VLCNN, CNN, RankSVM, Fc" in str(result)


def test_the_study_fills_the_table_and_draws_the_curves(reproduction):
    rows = {(row["features"], row["method"]): row for row in reproduction.to_json()["table"]}
    assert len(rows) == 2 * 6 + 3
    assert rows["raw", "VLCNN"]["paper"] == {"training": 0.9634, "test": 0.9527}
    assert rows["raw", "context"]["paper"] is None
    assert np.shape(reproduction.curves["product"]) == (TINY.seeds, TINY.vlcnn_epochs)
    assert reproduction.figure.read_bytes().startswith(b"\x89PNG")


def test_the_base_rule_earns_a_share_of_each_tie(reproduction):
    log = fabdispatch.read_log(next(reproduction.figure.parent.glob("*.parquet")))
    shares = []
    for index in split(log).test:
        scores = PAPER_EXPERT.base(log[index])
        best = scores == scores.max()
        shares.append(best[log.chosen[index]] / best.sum())
    assert reproduction.mean("raw", "base rule", "test") == pytest.approx(np.mean(shares))


def test_the_command_resumes_from_its_folder(reproduction, monkeypatch):
    monkeypatch.setattr(study, "QUICK", TINY)
    monkeypatch.setattr(fabdispatch, "reproduce_selection", study.reproduce_selection, False)
    for name in ("record", "train", "trained_padded", "tuned_ranksvm", "tuned_lightgbm"):
        monkeypatch.setattr(study, name, lambda *_, **__: pytest.fail("computed again"))

    line = ["selection", "--quick", "--json", "--out", str(reproduction.figure.parent)]
    result = CliRunner().invoke(reproduce, line, catch_exceptions=False)
    assert json.loads(result.stdout) == json.loads(json.dumps(reproduction.to_json()))


def test_bad_options_are_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        study.reproduce_selection(tmp_path / "file")
    with pytest.raises(InputError, match="seed must be between"):
        study.reproduce_selection(tmp_path / "out", seed=-1)
    assert not (tmp_path / "out").exists()

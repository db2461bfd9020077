import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from made_up_logs import SCHEMA, WIDER, log_of, made_up_log, queues

import fabdispatch
from fabdispatch import Decision, InputError, load_model, read_log, train
from fabdispatch._util.ragged import maxima, minima
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.scaling import make_plan
from fabdispatch.decision import Column, Schema

DATA = Path(__file__).parent / "data"


def against_the_queue(d):
    """A lot left far longer than the rest, else the nearest of the commonest colour."""
    if d.wait.max() > 2.5 * d.wait.mean():
        return d.wait
    colours = d.colour.astype(int)
    return 10 * np.bincount(colours)[colours] - abs(d.place - d.here)


def matching_fifo(d):
    return d.wait + 100 * (d.colour == d.mounted)


def agreement(model, policy, **options):
    log, meant = made_up_log(policy, 2000, seed=1, **options)
    return Choices.of(replace(log, chosen=meant)).credit(model.score(log)).mean()


@pytest.fixture(scope="module")
def models():
    log, _ = made_up_log(against_the_queue, 8000, missing=0.1)
    return {kind: train(log, model=kind, epochs=15).model for kind in ("context", "vlcnn")}


def test_context_learns_what_vlcnn_cannot(models):
    errors = {kind: 1 - agreement(model, against_the_queue) for kind, model in models.items()}
    assert errors["context"] < 0.04 and errors["context"] < errors["vlcnn"] / 4


def test_relative_columns_by_hand():
    rows, offsets = np.float32([[4], [1], [4], [11]]), np.array([0, 4])
    plan = make_plan(Schema((), (Column("x"),)), rows, offsets, relative=True)
    features = replace(plan, scales=np.ones((6, 1), np.float32)).encode(rows, offsets).features
    # For the second row: three are above it, the top is 11, the mean 5 and the median 4.
    expected = [1 / 4, 1, -3 / 4, 10 / 11, 0, -4, 1 / 5 - 1, 3 * -3 / (12 + 3)]
    assert features[1, -8:] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["context", "vlcnn"])
@given(queue=queues(), other=queues(), seed=st.integers(0, 99))
def test_scores_follow_the_rows_and_ignore_other_queues(models, kind, queue, other, seed):
    (status, table), model = queue, models[kind]
    order = np.random.default_rng(seed).permutation(len(table))
    alone = model.score(log_of(WIDER, [status], [table]), check=False)
    beside = model.score(log_of(WIDER, [other[0], status], [other[1], table[order]]), check=False)
    assert np.isfinite(alone).all()
    assert beside[len(other[1]) :] == pytest.approx(alone[order], abs=1e-3, rel=1e-4)


@given(queue=queues(), junk=st.floats(width=32))
def test_an_observations_padding_is_ignored(queue, junk):
    status, table = queue
    padded = np.r_[table, np.full((5, 4), junk, np.float32)]
    observation = {
        "status": status,
        "candidates": padded,
        "mask": np.arange(len(padded)) < len(table),
    }
    decision = Decision.from_observation(WIDER, observation)
    assert np.array_equal(decision.candidates, table, equal_nan=True)


def test_a_saved_model_makes_the_same_choices_in_a_new_process_without_torch(expert_log, tmp_path):
    model = train(expert_log, tmp_path / "model", epochs=2).model
    code = (
        "import sys, fabdispatch as f;"
        "model, log = f.load_model(sys.argv[1]), f.read_log(sys.argv[2]);"
        "print([f.choose(model, log[i]) for i in range(500)]);"
        "import pickle; pickle.loads(pickle.dumps(model)).probabilities(log);"
        "assert 'torch' not in sys.modules"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model", expert_log])
    log = read_log(expert_log).take(np.arange(500))
    here = [scores.argmax() for scores in np.split(model.score(log), log.offsets[1:-1])]
    assert json.loads(output) == here


def test_a_small_noisy_log_is_not_overfitted_and_its_probabilities_come_true():
    model = train(made_up_log(matching_fifo, 400, slip=0.25)[0]).model
    assert agreement(model, matching_fifo) > 0.9
    log, _ = made_up_log(matching_fifo, 4000, seed=2, slip=0.25)
    chances = model.probabilities(log)
    happened = np.isin(np.arange(len(chances)), log.offsets[:-1] + log.chosen)
    assert np.add.reduceat(chances, log.offsets[:-1]) == pytest.approx(1)
    for band in (chances < 0.2, chances > 0.6):
        assert chances[band].mean() == pytest.approx(happened[band].mean(), abs=0.06)


def test_a_log_of_pure_noise_gives_no_confidence():
    model = train(made_up_log(matching_fifo, 200, slip=1)[0]).model
    log, _ = made_up_log(matching_fifo, 500, seed=2)
    assert np.abs(model.probabilities(log) - 1 / np.repeat(log.sizes, log.sizes)).mean() < 0.03


def test_calibration_recovers_known_temperature_and_lapse():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1, (20_000, 4))
    # Adding Gumbel noise and taking the best is the same as drawing from the softmax.
    chosen = (3 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    chosen = np.where(rng.random(20_000) < 0.2, rng.integers(4, size=20_000), chosen)
    fitted = Calibration.fit(
        scores.ravel(), Choices(np.eye(4, dtype=bool)[chosen].ravel(), 4 * np.arange(20_001))
    )
    assert (fitted.inverse_temperature, fitted.lapse) == pytest.approx((3, 0.2), rel=0.08)


def test_a_file_whose_indices_point_outside_its_columns_is_refused(tmp_path):
    with safetensors.safe_open(DATA / "context_v1.safetensors", "np") as file:
        header = file.metadata()
    tensors = safetensors.numpy.load_file(DATA / "context_v1.safetensors")
    tensors["plan.shares"] = tensors["plan.shares"] + 10**6
    safetensors.numpy.save_file(tensors, tmp_path / "bad", header)
    with pytest.raises(InputError, match="shares do not fit"):
        load_model(tmp_path / "bad")


def test_a_format_3_model_with_a_head_still_gives_its_scores():
    model = load_model(DATA / "headed_v3.safetensors")
    # Its own score is the wait, here 1 deviation either way. Its head's is relu(place - here).
    decision = Decision(SCHEMA, [0, 0.25], [[0, 2, 0.75, 0], [1, 6, 0, 0]])
    assert model(decision) == pytest.approx([2 * -1 + 3 * 0.5, 2 * 1 + 3 * 0], abs=1e-4)
    assert model.ranges["wait"].high == 30


def test_a_batch_teaches_each_of_its_rows():
    log, _ = made_up_log(lambda d: d.wait, 2500)
    # The longest wait starts, and with it every blue lot. Only the batch shows that blue is good.
    log = replace(log, also_chosen=(log.candidates[:, 0] == 2) & ~log.chosen_rows)
    training = train(log, epochs=6)
    scores, passed_over = training.model.score(log), ~log.chosen_rows
    worst_taken = minima(np.where(passed_over, np.inf, scores), log.offsets)
    best_left = maxima(np.where(passed_over, scores, -np.inf), log.offsets)
    assert training.accuracy > 0.97 and np.mean(worst_taken > best_left) > 0.9
    assert fabdispatch.predict(training.model, log).compared == np.isfinite(best_left).sum()


@pytest.mark.parametrize("kind", ["context", "vlcnn"])
def test_a_format_1_model_still_gives_its_scores(kind):
    stored = json.loads((DATA / "scores_v1.json").read_text())
    model, log = (
        load_model(DATA / f"{kind}_v1.safetensors"),
        log_of(SCHEMA, [stored["status"]], [np.array(stored["rows"], float)]),
    )
    assert model.score(log) == pytest.approx(stored[kind]["scores"], abs=1e-3)
    assert model.probabilities(log) == pytest.approx(stored[kind]["probabilities"], abs=1e-4)

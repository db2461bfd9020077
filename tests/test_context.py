import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from made_up_logs import SCHEMA, made_up_log

from fabdispatch import Decision, InputError, export_onnx, load_model, read_log, train
from fabdispatch.agents.imitation.holdout import credit
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.features import _summarise, against_queue
from fabdispatch.datasets.logs.log import Log, offsets_of
from fabdispatch.decision import Column, Schema

DATA = Path(__file__).parent / "data"
WIDER = Schema(
    *(
        tuple(replace(c, categories=c.categories and (*c.categories, "new", "newer")) for c in part)
        for part in (SCHEMA.status, SCHEMA.candidates)
    )
)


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
    return credit(model.score(log), log.sizes, meant).mean()


def log_of(schema, status, tables):
    zeros, offsets = np.zeros(len(tables), int), offsets_of([len(table) for table in tables])
    values = np.array(status, np.float32), np.concatenate(tables, dtype=np.float32)
    return Log(schema, *values, offsets, zeros, zeros, zeros, ("",), zeros, zeros)


@pytest.fixture(scope="module")
def models():
    log, _ = made_up_log(against_the_queue, 8000, missing=0.1)
    return {kind: train(log, model=kind, epochs=15).model for kind in ("context", "vlcnn")}


@pytest.fixture(scope="module")
def sessions(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    paths = {kind: export_onnx(model, folder / kind).path for kind, model in models.items()}
    assert all(b"site-packages" not in path.read_bytes() for path in paths.values())
    return {kind: onnxruntime.InferenceSession(path) for kind, path in paths.items()}


def run_onnx(session, decision):
    feed = {}
    for entry in session.get_inputs():
        values, names = np.atleast_1d(decision[entry.name]), decision.schema[entry.name].categories
        feed[entry.name] = (
            np.array(names, object)[values.astype(int)] if names else values.astype("f")
        )
    return session.run(["score", "probability"], feed)


@st.composite
def queues(draw):
    """Any length, with ties, missing cells, wild values and categories unseen in training."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.sampled_from([1, 2, 3, 7, 20, 128, 129, 300]))
    noise = rng.choice([np.nan, 0, -1.5, 2, 1e6], n)
    table = np.c_[rng.integers(6, size=n), rng.exponential(5, n).round(), rng.random(n), noise]
    return np.float32([rng.integers(6), rng.random()]), table.astype(np.float32)


def test_context_learns_what_vlcnn_cannot(models):
    errors = {kind: 1 - agreement(model, against_the_queue) for kind, model in models.items()}
    assert errors["context"] < 0.04 and errors["context"] < errors["vlcnn"] / 4


def test_relative_columns_by_hand():
    x, summary = np.float32([4, 1, 4, 11]), np.empty((8, 4), np.float32)
    _summarise(x, np.array([0, 4]), summary)
    # For the second row: three are above it, the top is 11, the mean 5 and the median 4.
    expected = [1 / 4, 1, -3 / 4, 10 / 11, 0, -4, 1 / 5 - 1, 3 * -3 / (12 + 3)]
    assert against_queue(x[1], summary[:, 1], 1, 1) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["context", "vlcnn"])
@given(queue=queues(), other=queues(), seed=st.integers(0, 99))
def test_scores_follow_the_rows_and_ignore_other_queues(models, kind, queue, other, seed):
    (status, table), model = queue, models[kind]
    order = np.random.default_rng(seed).permutation(len(table))
    alone = model.score(log_of(WIDER, [status], [table]))
    beside = model.score(log_of(WIDER, [other[0], status], [other[1], table[order]]))
    assert np.isfinite(alone).all()
    assert beside[len(other[1]) :] == pytest.approx(alone[order], abs=1e-3, rel=1e-4)


@pytest.mark.parametrize("kind", ["context", "vlcnn"])
@given(queue=queues())
def test_torch_single_decisions_and_the_export_agree(models, sessions, kind, queue):
    model, decision, log = models[kind], Decision(WIDER, *queue), log_of(WIDER, *zip(queue))
    scores, probabilities = run_onnx(sessions[kind], decision)
    assert model(decision) == pytest.approx(model.score(log), abs=1e-3, rel=1e-4)
    assert scores == pytest.approx(model.score(log), abs=1e-3, rel=1e-4)
    assert probabilities == pytest.approx(model.probabilities(log), abs=1e-3)


@given(queue=queues(), junk=st.floats(width=32))
def test_an_observations_padding_is_ignored(models, queue, junk):
    status, table = queue
    padded = np.r_[table, np.full((5, 4), junk, np.float32)]
    observation = {
        "status": status,
        "candidates": padded,
        "mask": np.arange(len(padded)) < len(table),
    }
    scores = models["context"](Decision.from_observation(WIDER, observation))
    assert np.array_equal(scores, models["context"](Decision(WIDER, status, table)))


@pytest.mark.parametrize("column", [Column("score"), Column("rows", "", ("a", "b", "c", "d"))])
def test_a_log_of_one_column_trains_and_exports(column, tmp_path):
    log, _ = made_up_log(lambda d: d.colour, 2500)
    log = replace(
        log,
        schema=Schema((), (column,)),
        status=log.status[:, :0],
        candidates=log.candidates[:, :1].copy(),
    )
    model = train(log, epochs=4).model
    session = onnxruntime.InferenceSession(export_onnx(model, tmp_path / "model").path)
    values = np.array(["b", "d", "a"], object) if column.categories else np.float32([1, 3, 0])
    scores, _ = session.run(None, {column.name: values})
    assert scores.argmax() == 1
    assert scores == pytest.approx(model(Decision(log.schema, [], [[1], [3], [0]])), abs=1e-3)


def test_a_saved_model_makes_the_same_choices_in_a_new_process(expert_log, tmp_path):
    model = train(expert_log, tmp_path / "model", epochs=2).model
    code = (
        "import sys, fabdispatch as f;"
        "model, log = f.load_model(sys.argv[1]), f.read_log(sys.argv[2]);"
        "print([f.choose(model, log[i]) for i in range(500)])"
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


def test_calibration_recovers_known_sharpness_and_lapse():
    rng = np.random.default_rng(0)
    scores, sizes = rng.normal(0, 1, (20_000, 4)), np.full(20_000, 4)
    # Adding Gumbel noise and taking the best is the same as drawing from the softmax.
    chosen = (3 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    chosen = np.where(rng.random(20_000) < 0.2, rng.integers(4, size=20_000), chosen)
    fitted = Calibration.fit(scores.ravel(), sizes, chosen)
    assert (fitted.sharpness, fitted.lapse) == pytest.approx((3, 0.2), rel=0.08)


def test_wholly_foreign_categories_draw_a_warning(models):
    status = (replace(SCHEMA.status[0], categories=("x", "y")), SCHEMA.status[1])
    with pytest.warns(UserWarning, match="other categories of mounted"):
        models["vlcnn"].bind(Schema(status, SCHEMA.candidates))


def test_a_file_whose_indices_point_outside_its_columns_is_refused(tmp_path):
    with safetensors.safe_open(DATA / "context_v1.safetensors", "np") as file:
        header = file.metadata()
    tensors = safetensors.numpy.load_file(DATA / "context_v1.safetensors")
    tensors["plan.shares"] = tensors["plan.shares"] + 10**6
    safetensors.numpy.save_file(tensors, tmp_path / "bad", header)
    with pytest.raises(InputError, match="shares do not fit"):
        load_model(tmp_path / "bad")


@pytest.mark.parametrize("kind", ["context", "vlcnn"])
def test_a_format_1_model_still_gives_its_scores(kind):
    stored = json.loads((DATA / "scores_v1.json").read_text())
    model, log = (
        load_model(DATA / f"{kind}_v1.safetensors"),
        log_of(SCHEMA, [stored["status"]], [np.array(stored["rows"], float)]),
    )
    assert model.score(log) == pytest.approx(stored[kind]["scores"], abs=1e-3)
    assert model.probabilities(log) == pytest.approx(stored[kind]["probabilities"], abs=1e-4)

"""Every kind of network scores alike in compiled code, in torch and as an ONNX file."""

import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner
from hypothesis import given
from made_up_logs import SCHEMA, WIDER, log_of, made_up_log, queues

from fabdispatch import Decision, InputError, export_onnx, load_model, train
from fabdispatch.agents.model.binding import Binding
from fabdispatch.agents.model.model import Model, make_model
from fabdispatch.agents.model.scaling import make_plan
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.model.weights import ADJUSTMENTS, KINDS, shapes_of
from fabdispatch.cli import commands
from fabdispatch.decision import Column, Schema
from fabdispatch.scorer import Compilable

DATA = Path(__file__).parent / "data"
CLOSE = {"abs": 1e-3, "rel": 1e-4}
ALL = [*KINDS, "adjusted", "headed"]
XY = Schema((Column("x"),), (Column("y"),))


class Unchecked(Model):
    """The queues here are far wilder than any that a model would accept."""

    def _check(self, sample):
        return []


@cache
def random_model(kind):
    """Untrained weights leave no layer idle, as a short training might."""
    rng = np.random.default_rng(0)
    if kind == "headed":
        return random_model("adjusted").with_head(random_model("shallow"), 0.7, -1.3)
    if kind == "adjusted":
        model = random_model("context")
        shape = model.plan.slot_count + 1, len(model.plan.candidate_features) + 2
        table = rng.normal(0, 0.2, shape) * (np.arange(shape[0]) > 0)[:, None]
        return model.with_weights({ADJUSTMENTS: table})
    log, _ = made_up_log(lambda d: d.wait, 200, missing=0.1)
    rows = Binding([SCHEMA], SCHEMA).rows(log, np.arange(len(log)))
    plan = make_plan(SCHEMA, *rows, KINDS[kind].relative)
    shapes = shapes_of(kind, plan)
    weights = {name: rng.normal(0, shape[-1] ** -0.5, shape) for name, shape in shapes.items()}
    weights["kernel.one_hot.weight"][0] = 0
    return Unchecked(kind, SCHEMA, plan, weights)


def run_onnx(session, decision):
    feed = {}
    for entry in session.get_inputs():
        values, names = np.atleast_1d(decision[entry.name]), decision.schema[entry.name].categories
        feed[entry.name] = (
            np.array(names, object)[values.astype(int)] if names else values.astype("f")
        )
    return session.run(None, feed)


@pytest.mark.parametrize("kind", ALL)
@given(queue=queues(), other=queues())
def test_compiled_code_and_torch_agree(kind, queue, other):
    model, log = random_model(kind), log_of(WIDER, *zip(queue, other, strict=True))
    scores, _ = Trainable(model).forward(*model.bind(WIDER).rows(log, np.arange(2)))
    assert model.score(log) == pytest.approx(scores.detach().numpy(), **CLOSE)
    assert np.array_equal(np.r_[model(log[0]), model(log[1])], model.score(log))


# The headed model has a `context`, an adjusting layer and a `shallow`; `pooled` is shipped.
@pytest.mark.parametrize("kind", ["vlcnn", "linear", "headed"])
def test_the_export_agrees(kind, tmp_path):
    model = random_model(kind)
    path = export_onnx(model, tmp_path / "model.onnx").path
    session = onnxruntime.InferenceSession(path)
    assert b"site-packages" not in path.read_bytes()

    @given(queues())
    def agrees(queue):
        log = log_of(WIDER, *zip(queue))
        scores, probabilities = run_onnx(session, log[0])
        assert scores == pytest.approx(model.score(log), **CLOSE)
        assert probabilities == pytest.approx(model.probabilities(log), abs=1e-3)

    agrees()


@pytest.mark.parametrize("name", ["pretrained-fab", "pretrained-jobshop"])
def test_the_command_exports_the_shipped_models(name, tmp_path):
    result = CliRunner().invoke(commands, ["export", name, "--out", str(tmp_path / "model.onnx")])
    assert result.exit_code == 0, result.output
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), load_model(name)
    rng, schema = np.random.default_rng(0), model.schema
    status, rows = (
        np.array([rng.integers(len(c.categories or range(9)), size=7) for c in part]).T
        for part in (schema.status, schema.candidates)
    )
    decision = Decision(schema, status[0] if schema.status else [], rows)
    assert run_onnx(session, decision)[0] == pytest.approx(
        model.score(log_of(schema, [decision.status], [rows]), check=False), abs=1e-2, rel=1e-3
    )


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
    decision = Decision(log.schema, [], [[1], [3], [0]])
    scores, _ = run_onnx(session, decision)
    assert scores.argmax() == 1 and scores == pytest.approx(model(decision), abs=1e-3)


def test_a_shallow_model_and_its_mixture_by_hand():
    kernel, score = np.zeros((16, 2)), np.zeros((1, 16))
    kernel[3], score[0, 3] = [-1, 1], 10
    weights = {"kernel.linear.weight": kernel, "score.weight": score, "skip.weight": [[0, -1]]}
    head = make_model("shallow", XY, centres=[0, 1], scales=[1, 2], weights=weights)
    # Scaled, x is 1 and y is 0, 2, 8 (clipped) and 0 (missing). The score is 10 relu(y - x) - y.
    assert head(Decision(XY, [1], [[1], [5], [99], [np.nan]])).tolist() == [0, 8, 62, 0]

    own = make_model(
        "linear", Schema((), (Column("z"),)), [0], [1], {"kernel.linear.weight": [[3]]}
    )
    both = Decision(Schema(XY.status, (Column("z"), Column("y"))), [1], [[4, 1], [2, 5]])
    mixed = own.with_head(head, own_weight=2, head_weight=0.5)
    assert mixed.columns == ("x", "z", "y")
    assert mixed(both) == pytest.approx([2 * 1 + 0.5 * 0, 2 * -1 + 0.5 * 8])
    with pytest.raises(InputError, match="lack: x, y"):
        mixed(Decision(own.schema, [], [[4], [2]]))


@given(queues())
def test_a_new_head_changes_no_choice_and_a_part_without_weight_is_not_computed(queue):
    model, decision = random_model("context"), Decision(WIDER, *queue)
    head = random_model("linear")
    broken = head.with_weights({"kernel.linear.bias": [np.nan]})
    order = np.argsort(model.with_head(broken)(decision), kind="stable")
    assert np.array_equal(order, np.argsort(model(decision), kind="stable"))
    assert np.array_equal(broken.with_head(head, 0, 1)(decision), head(decision))


@pytest.mark.parametrize("kind", ["adjusted", "headed"])
def test_a_model_comes_back_from_a_file_from_pickle_and_from_torch(kind, tmp_path):
    model, (log, _) = random_model(kind), made_up_log(lambda d: d.wait, 20)
    model.save(tmp_path / "model")
    assert isinstance(model, Compilable)
    for again in (load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(again.score(log), model.score(log))
    assert Trainable(model).export().score(log) == pytest.approx(model.score(log), abs=1e-5)


def test_equal_rows_tie_exactly_wherever_they_stand():
    table = np.tile([[1, 2.5, 0.3, -1], [2, 7, 0.9, 0]], (7, 1))
    assert len(set(random_model("context")(Decision(SCHEMA, [0, 0.5], table)))) == 2


def test_weights_that_do_not_fit_are_refused():
    model = make_model("linear", XY, [0, 0], [1, 1])
    with pytest.raises(InputError, match=r"must have shape \(1, 2\)"):
        model.with_weights({"kernel.linear.weight": [1, 2]})
    with pytest.raises(InputError, match="unknown weight"):
        model.with_weights({"skip.weight": [[1, 2]]})
    with pytest.raises(InputError, match="positive"):
        make_model("linear", XY, [0, 0], [1, 0])
    with pytest.raises(ValueError, match="read-only"):
        model.weights["kernel.linear.bias"][0] = 1

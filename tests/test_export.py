import json

import numpy as np
import onnxruntime
import pytest
from user_log_builders import timed_log

import fabdispatch

LOG = timed_log(decisions=200).assign(
    hot=lambda f: np.where(f.index % 5 == 0, "yes", "no"),
    rework=lambda f: (f.index % 4 == 0).astype(int),
    recipe=lambda f: f.recipe.mask(f.index % 7 == 0),
    work=lambda f: f.work + 1e11,
)
ONE = LOG[LOG.decision == LOG.decision.mode()[0]][:4].drop(columns="chosen")
ONE = ONE.assign(hot=["yes", "no"] * 2, rework=[0, 1] * 2, recipe=["poly", None] * 2, tool="Ätzer")


@pytest.fixture(scope="module")
def model():
    return fabdispatch.train(LOG, epochs=2).model


@pytest.fixture(scope="module")
def runtime(model, tmp_path_factory):
    path = fabdispatch.export_onnx(model, tmp_path_factory.mktemp("onnx") / "model.onnx").path
    return onnxruntime.InferenceSession(path)


def run(runtime, frame):
    frame = frame.assign(arrived=(frame.arrived - frame.now).dt.total_seconds() / 3600)
    feed = {}
    for entry in runtime.get_inputs():
        cells = frame[entry.name][: 1 if entry.shape == [1] else None]
        kind = {"tensor(float)": "f", "tensor(double)": "d"}.get(entry.type)
        feed[entry.name] = cells.to_numpy(kind) if kind else cells.fillna("").to_numpy(object)
    return runtime.run(["score"], feed)[0]


@pytest.mark.parametrize(
    "cells",
    [
        *({"hot": [*pair] * 2} for pair in (("true", "false"), ("True", "FALSE"), ("Y", "n"))),
        *({"hot": [*pair] * 2} for pair in (("x", ""), ("1.0", "0"), ("Ja", "Nein"))),
        *({"recipe": [*pair] * 2} for pair in (("POLY", "NaN"), ("Poly", "(missing)"))),
        {"recipe": ["poly", "#N/A"] * 2},
        {"rework": [np.nan, 1] * 2},
        {"tool": "ÄTZER"},
    ],
    ids=str,
)
def test_predict_and_the_export_fold_the_same_spellings(model, runtime, cells):
    expected, frame = fabdispatch.predict(model, ONE).scores, ONE.assign(**cells)
    np.testing.assert_equal(fabdispatch.predict(model, frame).scores, expected)
    np.testing.assert_allclose(run(runtime, frame), expected, atol=1e-4)


def test_unknown_names_stay_unknown(model, runtime):
    frame = ONE.assign(recipe=["a", "b", "a", "y"], hot=["maybe", "no", "yes", "no"])
    expected = fabdispatch.predict(model, frame).scores
    np.testing.assert_allclose(run(runtime, frame), expected, atol=1e-4)


def test_the_file_says_how_to_feed_it(runtime):
    columns = json.loads(runtime.get_modelmeta().custom_metadata_map["columns"])

    assert set(columns) == {entry.name for entry in runtime.get_inputs()}
    assert columns["recipe"]["categories"] == ["metal", "oxide", "poly", "(missing)"]
    assert columns["arrived"]["counted"] == "hours after now, negative if before it"
    assert columns["tool"]["part"] == "status"

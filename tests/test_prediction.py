import numpy as np
import pandas as pd
import pytest
from user_log_builders import chosen_first, timed_log

import fabdispatch
from fabdispatch import InputError
from fabdispatch.agents.imitation.prediction import predict

RECORDED = "tests/data/log_v1.parquet"
NEW = timed_log(decisions=60, seed=1, low=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "fifo.safetensors"
    fabdispatch.train(timed_log(decisions=300), path, epochs=15)
    return path


def test_results_come_in_the_inputs_own_row_order(model):
    plain, shuffled = predict(model, NEW), NEW.sample(frac=1, random_state=0)
    result = predict(model, shuffled)

    np.testing.assert_allclose(result.scores, plain.scores[shuffled.index], atol=1e-4)
    sums = shuffled.assign(p=result.probabilities, n=result.predicted).groupby("decision")
    np.testing.assert_allclose(sums[["p", "n"]].sum(), 1, atol=1e-5)
    real = shuffled.groupby("decision").decision.transform("size") > 1
    assert result.accuracy == shuffled.chosen[result.predicted & real].mean() > 0.8
    assert result.to_json()["decisions"] == 60


def test_one_decision_is_read_as_training_was_and_not_judged_anew(model):
    rows = NEW.decision == NEW.decision.mode()[0]
    one = NEW[rows].astype(str).rename(columns=str.upper).iloc[:, ::-1]
    found = predict(model, one.assign(RECIPE=one.RECIPE.str.upper()))
    np.testing.assert_allclose(found.scores, predict(model, NEW).scores[rows], atol=1e-4)
    assert found.unseen == {}


def test_choices_may_be_absent_blank_or_renamed(model):
    for frame in (NEW.drop(columns="chosen"), NEW.assign(chosen=None)):
        assert "accuracy" not in predict(model, frame).to_json()
    partly = NEW.assign(chosen=NEW.chosen.where(NEW.decision <= 20))
    assert predict(model, partly).compared == (NEW.groupby("decision").size()[:20] > 1).sum()
    renamed = NEW.rename(columns={"decision": "event", "chosen": "took"})
    result = predict(model, renamed, decision="event", chosen="took")
    assert result.accuracy == predict(model, NEW).accuracy


def test_unseen_categories_and_gaps_are_scored(model):
    frame = NEW.assign(recipe=NEW.recipe.replace("poly", "nitride"), work=NEW.work[::2])
    frame["wip"] = NEW.wip.where(NEW.decision % 2 == 0)
    result = predict(model, frame)
    assert np.isfinite(result.probabilities).all()
    assert "training never saw recipe = nitride" in str(result)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (NEW.drop(columns=["work", "now"]), "missing here: work, now"),
        (NEW.assign(work="long"), "row 1, column work: expected a number"),
        (
            NEW.assign(arrived=NEW.arrived.dt.time),
            "column arrived: expected a date, as in training",
        ),
        (NEW.assign(wip=NEW.work), "column wip: this differs between the rows"),
        (NEW.assign(arrived=None), "column arrived is empty on every row"),
        (NEW.assign(now=None), "column now is empty on every row"),
        (NEW.assign(recipe="n/a"), "column recipe is empty on every row"),
    ],
)
def test_what_does_not_fit_the_model_is_named(model, frame, message):
    with pytest.raises(InputError, match=message):
        predict(model, frame)


def test_a_few_decisions_without_a_column_are_scored_with_a_note(model):
    result = predict(model, NEW[NEW.decision < 3].assign(work=None))
    assert "Note: work is empty on every row" in str(result)
    assert predict(model, NEW).to_json()["notes"] == []


def test_odd_status_cells_are_outvoted_or_refused_at_their_own_rows(model):
    frame = timed_log(decisions=30, low=3)
    second = frame.groupby("decision").cumcount() == 1
    late = frame.now + pd.Timedelta("1min")
    result = predict(model, frame.assign(now=frame.now.mask(frame.index == 1, late)))
    np.testing.assert_equal(result.scores, predict(model, frame).scores)
    assert "now differs from the rest of its decision on row 2." in str(result)
    with pytest.raises(InputError, match="row 2, column now: this differs"):
        predict(model, frame.assign(now=frame.now.mask(second, late)))


def test_a_tie_does_not_go_to_the_row_listed_first(model):
    frame = chosen_first(timed_log(decisions=400, low=4, high=4))
    result = predict(model, frame.assign(recipe="poly", work=1, arrived=frame.now))
    assert result.accuracy == 0.25
    assert frame.chosen[result.predicted].mean() == pytest.approx(0.25, abs=0.07)


def test_the_file_has_each_rows_ids_as_text_and_its_results(model, tmp_path):
    frame = NEW.assign(decision=NEW.decision.map("{:04}".format))
    frame.loc[:2, "lot"] = ["=1+1", "-7", 'a,"b"']
    result = predict(model, frame, tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype={"decision": str})

    assert list(written) == ["decision", "row", "lot", "score", "probability", "predicted"]
    assert written.decision.tolist() == frame.decision.tolist()
    assert written.lot[:3].tolist() == ["'=1+1", "-7", 'a,"b"']
    assert written.row.tolist() == list(range(1, len(frame) + 1))
    np.testing.assert_allclose(written.probability, result.probabilities, atol=1e-6)
    assert (written.predicted == result.predicted).all()
    with pytest.raises(InputError, match="also an input"):
        predict(model, tmp_path / "out.csv", tmp_path / "out.csv")


@pytest.mark.parametrize("trained_on_export", [False, True])
def test_a_recorded_log_and_its_export_score_alike(tmp_path, trained_on_export):
    pd.read_parquet(RECORDED).to_csv(export := tmp_path / "log.csv", index=False)
    model = fabdispatch.train(export if trained_on_export else RECORDED, epochs=1).model
    expected = predict(model, RECORDED, tmp_path / "out.csv")
    for source in (export, fabdispatch.read_log(RECORDED)):
        np.testing.assert_allclose(predict(model, source).scores, expected.scores, atol=1e-5)

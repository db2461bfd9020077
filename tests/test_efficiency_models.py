import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper_sample import SAMPLE
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import fabdispatch
from fabdispatch import InputError, efficiency
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.efficiency import MakespanRegressor, class_accuracy
from fabdispatch.efficiency.evidence import EFFORTS
from fabdispatch.efficiency.forecast import Forecast
from fabdispatch.efficiency.labels import Label, by_size, write_labels
from fabdispatch.efficiency.ranking import importances
from fabdispatch.efficiency.training import assess
from fabdispatch.papers.efficiency import reproduce_efficiency

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def shipped():
    return by_size(efficiency.read_labels())


def pairs(labels):
    return [label.instance for label in labels], [label.upper for label in labels]


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    """10x10 shops that are not among the shipped labels."""
    out = tmp_path_factory.mktemp("labels") / "unseen.csv"
    return efficiency.label(out, "10x10", 120, generator="taillard", workers=1).labels


@pytest.mark.parametrize(
    ("effort", "accuracy", "error"),
    [("paper", 0.7, 0.025), ("fast", 0.9, 0.01), ("search", 0.95, 0.005)],
)
def test_the_shipped_model_on_new_shops(unseen, effort, accuracy, error):
    found = efficiency.predict(pairs(unseen)[0], effort, workers=1)
    scores = assess(unseen, found)
    assert scores["accuracy"] >= accuracy and scores["error"] < error and scores["coverage"] > 0.85
    chances = np.array([own.probability for own in found])
    truths = [label.efficient(found[0].threshold) for label in unseen]
    assert abs(np.sum(chances - truths)) < 3 * np.sqrt(np.sum(chances * (1 - chances))) + 1


@given(st.integers(0, 10**6), st.sampled_from(EFFORTS), st.sampled_from([(6, 6), (8, 8), (10, 5)]))
def test_a_forecast_stays_within_its_bounds(seed, effort, size):
    (own,) = efficiency.predict(fabdispatch.generate("taillard", *size, seed), effort)
    (lower, upper), (low, high) = own.bounds, own.interval
    assert lower <= low <= (own.makespan or low) <= high <= upper
    ratios = [efficiency.c_prime(own.instance, end) for end in own.bounds]
    settled = ratios[1] < own.threshold or ratios[0] >= own.threshold
    assert (own.probability in (0, 1)) == settled


def test_the_unit_of_time_does_not_matter():
    shop = fabdispatch.generate("taillard", 10, 10, 3)
    scaled = Instance(shop.machines, 60 * shop.durations, shop.offsets)
    one, other = efficiency.predict([shop, scaled], "paper")
    assert other.makespan / 60 == pytest.approx(one.makespan, abs=0.5) and not other.unlike


def test_an_unlike_shop_gets_bounds_and_a_reason():
    usual = fabdispatch.generate("uniform", 10, 10, 0)
    flow = Instance(np.tile(np.arange(10), 10), usual.durations, usual.offsets)
    even = Instance(usual.machines, usual.durations + 300, usual.offsets)
    found = efficiency.predict([flow, even, "ta41"])
    for own, reason in zip(found, ("routes", "durations are more even", "30x20"), strict=True):
        assert own.makespan is None and own.interval == own.bounds
        assert reason in " ".join(own.unlike) and reason in str(found)
    assert (found[2].efficient, found[2].probability) == (None, None)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))[2]["makespan"] is None


def test_it_names_the_job_or_machine_that_limits_the_shop():
    names = {"job_names": ("gear", "shaft"), "machine_names": ("lathe", "mill")}
    long_job = Instance.from_jobs([[(0, 1), (1, 1)], [(1, 50), (0, 40)]], **names)
    loaded = Instance.from_jobs([[(0, 1), (1, 30)], [(1, 50), (0, 2)]], **names)
    first, second = found = efficiency.predict([long_job, loaded])
    assert first.limits[0] == {"kind": "job", "name": "shaft", "work": 90}
    assert second.limits[0] == {"kind": "machine", "name": "mill", "work": 80}
    assert (
        first.c_prime == 90 * 2 / 92 and "90, proven" in str(found) and "machine mill" in str(found)
    )


def test_estimators_work_in_scikit_learns_tools(shipped):
    shops, makespans = pairs(shipped["10x10"][:200])
    search = GridSearchCV(
        MakespanRegressor(), {"effort": ["paper", "fast"]}, cv=2, scoring=class_accuracy
    )
    assert search.fit(shops, makespans).best_params_ == {"effort": "fast"}
    assert search.best_score_ > 0.85
    assert np.isnan(search.best_estimator_.predict_efficiency([shops[0], "ta01"])).tolist() == [
        0,
        1,
    ]
    ratios = [efficiency.c_prime(*pair) for pair in zip(shops, makespans, strict=True)]
    assert search.best_estimator_.size_classes_["10x10"].threshold == pytest.approx(np.mean(ratios))
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(shops)
    with pytest.raises(InputError, match="optimal makespans"):
        MakespanRegressor("paper").fit(shops, np.array(ratios) < 1.6)


def test_an_estimator_survives_its_file(shipped, tmp_path):
    shops, makespans = pairs(shipped["8x8"])
    fitted = MakespanRegressor("paper").fit(shops[:150], makespans[:150])
    assert fitted.score(shops[150:], makespans[150:]) > 0.7
    fitted.save(tmp_path / "model")
    again = MakespanRegressor.load(tmp_path / "model", "paper")
    assert again.forecast(shops) == fitted.forecast(shops)
    with pytest.raises(InputError, match="only the effort paper"):
        MakespanRegressor.load(tmp_path / "model")
    (tmp_path / "cut").write_bytes((tmp_path / "model").read_bytes()[:-9])
    with pytest.raises(InputError, match="cut off"):
        efficiency.predict("ta01", "paper", tmp_path / "cut")
    with pytest.raises(InputError, match="not a model of efficiency"):
        efficiency.predict("ta01", "paper", DATA / "context_v1.safetensors")


def test_a_format_1_model_still_gives_its_forecasts():
    stored = json.loads((DATA / "efficiency_v1.json").read_text())
    shop = fabdispatch.generate("uniform", 10, 10, 10**6)
    for effort, expected in stored.items():
        (own,) = efficiency.predict(shop, effort, DATA / "efficiency_v1.safetensors")
        assert [own.probability, own.makespan, *own.interval] == pytest.approx(expected)


def test_training_fits_a_users_own_class_and_names_what_it_left_out(tmp_path):
    labels = efficiency.label(
        tmp_path / "labels.csv", "7x6", 300, generator="dmu", workers=1
    ).labels
    write_labels([*labels, Label(SAMPLE, 465, 465, 1)], tmp_path / "labels.csv")
    training = efficiency.train(tmp_path / "labels.csv", tmp_path / "model")
    assert training.too_few == {"5x5": 1} and "5x5 (1)" in str(training)
    assert [own["effort"] for own in training.scores] == list(EFFORTS)
    assert training.scores[2]["error"] < 0.005 < training.scores[0]["error"]
    (own,) = efficiency.predict(fabdispatch.generate("dmu", 7, 6, 999), model=tmp_path / "model")
    assert own.threshold == pytest.approx(np.mean([x.c_prime for x in labels])) and not own.unlike


def test_training_refuses_impossible_labels_and_a_tables_name(shipped, tmp_path):
    first, *others = shipped["6x6"][:30]
    for makespan in (5, 10 * first.upper):
        write_labels([Label(first.instance, makespan, makespan, 1), *others], tmp_path / "labels")
        with pytest.raises(InputError, match="uniform-6x6-0 is labelled"):
            efficiency.train(tmp_path / "labels", tmp_path / "model")
    with pytest.raises(InputError, match="table's name"):
        efficiency.train(tmp_path / "labels", tmp_path / "other.csv")


def test_an_unproven_label_gives_both_errors_and_no_credit_for_its_class():
    label = Label(SAMPLE, 441, 490, 1)  # C' is from 1.8 to 2.
    guess = Forecast(True, 0.9, 480, (450, 495), (400, 500), 1.9, [])
    expected = {"accuracy": 0, "error": 10 / 490, "worst_error": 39 / 441, "coverage": 1}
    expected["width"] = 45 / 490
    assert assess([label], [guess]) == pytest.approx(expected)


def test_filter_scores_agree_with_scipy():
    rng = np.random.default_rng(0)
    efficient = rng.random(200) < 0.4
    features = np.c_[rng.normal(efficient, 1 + efficient), rng.normal(size=200), np.full(200, 0.1)]
    scores, x = importances(features, efficient), features[:, 0]
    yes, no = x[efficient], x[~efficient]
    assert scores["pearson"][0] == pytest.approx(stats.pearsonr(x, efficient)[0])
    assert scores["t"][0] == pytest.approx(stats.ttest_ind(yes, no, equal_var=False)[0])
    assert scores["snr"][0] == pytest.approx((yes.mean() - no.mean()) / (yes.std() + no.std()))
    assert scores["wrapper"].argmax() == 0 and scores["t"][2] == 0


def test_the_ranking_finds_what_the_paper_found(tmp_path):
    names = [own["name"] for own in efficiency.rank(plot=tmp_path / "rank.png").features]
    assert sum(name.endswith("c_prime") for name in names[:8]) == 5
    plain = [name for name in names if not name.endswith(("c_prime", "makespan"))]
    assert plain[0].startswith("jpt")  # The spread of job times leads the rest.
    assert (tmp_path / "rank.png").read_bytes().startswith(b"\x89PNG")


def test_the_quick_reproduction_builds_the_table():
    result = reproduce_efficiency(quick=True, workers=1)
    assert len(result.table) == 10 and "76.0 / 75.8 / 73.0" in str(result)
    best = [row for row in result.table if row["source"] == "grid's best"]
    assert all(0.55 < row["validation"]["accuracy"] < 0.9 for row in best)
    assert json.loads(json.dumps(result.to_json(), allow_nan=False))["classes"][0]["test"] == 50


def test_the_commands_load_neither_torch_nor_scikit_learn():
    script = (
        "import sys; from fabdispatch.cli import commands\n"
        "for line in ('features ta01 --json', 'predict ta01 --json'):\n"
        "    commands(['efficiency', *line.split()], standalone_mode=False)\n"
        "assert not {'torch', 'sklearn', 'ortools'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    (features,), (forecast,) = map(json.loads, result.stdout.splitlines())
    assert features["name"] == "ta01" and len(features["features"]) == 90
    assert forecast["interval"][0] <= 1231 <= forecast["interval"][1]
    assert {"efficient", "probability", "makespan"} <= set(forecast)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paper_sample import SAMPLE
from sklearn.base import clone

import fabdispatch
from fabdispatch.agents.bounds import machine_bounds
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.efficiency import FEATURE_NAMES, PaperFeatures, c_prime
from fabdispatch.efficiency.evidence import EFFORTS, examine

# Table 2 of Mirshekarian and Šormaz, as printed, but for feature 34, which it gives as 8.94.
TABLE_2 = """
5 5 1225  49 37 27.8 6 96
245 237 67.3 134 316  0.97 0.27 0.55 1.29  5 4.84 1.37 2.73 6.44
245 226 43.8 214 332  0.92 0.18 0.87 1.35  5 4.61 0.894 4.37 6.77
67.80 0.28
2.2 2 0.75 1 3  0.91 0.34 0.45 1.36  0.44 0.40 0.15 0.20 0.60
2.2 2 0.75 1 3  0.91 0.34 0.45 1.36  0.44 0.40 0.15 0.20 0.60
3.2 3 1.7 1 6  0.94 0.54 0.31 1.87  0.64 0.60 0.34 0.20 1.2
532 2.171  547 2.233  624 2.547  552 2.253  518 2.114
"""
OPERATIONS = st.tuples(st.integers(0, 3), st.integers(0, 9))
SHOPS = st.lists(st.lists(OPERATIONS, min_size=1, max_size=5), min_size=1, max_size=5)


def named(jobs):
    values = PaperFeatures().transform([Instance.from_jobs(jobs)])[0]
    return dict(zip(FEATURE_NAMES, values, strict=True))


def test_all_90_match_the_papers_table():
    values, printed = PaperFeatures().fit_transform([SAMPLE])[0], TABLE_2.split()
    assert len(set(FEATURE_NAMES)) == len(printed) == 90
    for name, value, text in zip(FEATURE_NAMES, values, printed, strict=True):
        # The paper cuts some values off instead of rounding them.
        last_digit = 10.0 ** -len(text.partition(".")[2]) if "." in text else 1e-9
        assert abs(value - float(text)) < last_digit, name
    assert FEATURE_NAMES[14] == "jpt_std_over_mean" and FEATURE_NAMES[66] == "osrma_mean"


def test_slots_of_uneven_jobs_by_hand():
    # Slot 1 uses machine 0 three times, slot 2 machines 1 and 2, and slot 3 machine 0.
    features = named([[(0, 1), (1, 2), (0, 3)], [(0, 4), (2, 5)], [(0, 6)]])
    assert features["osmm_mean"] == pytest.approx((2 + 1 + 2) / 3)
    assert (features["osrm_max"], features["osrm_median"], features["osrma_max"]) == (2, 0, 3)
    assert features["ospt_std"] == pytest.approx(np.std([11, 7, 3]))
    assert (features["jpt_max"], features["mpt_max"]) == (9, 14)


@given(SHOPS)
def test_features_are_finite_on_any_shop(jobs):
    assert np.isfinite(list(named(jobs).values())).all()


def test_a_shop_without_work_has_no_idle_time():
    features = named([[(0, 0), (1, 0)], [(1, 0)]])
    assert np.isfinite(list(features.values())).all() and features["spt_c_prime"] == 1
    assert c_prime(SAMPLE, 465) == pytest.approx(465 * 5 / 1225)


def test_the_transformer_names_its_columns():
    frame = clone(PaperFeatures()).set_output(transform="pandas").fit_transform(["ta01", SAMPLE])
    assert tuple(frame.columns) == FEATURE_NAMES and frame["jobs"].tolist() == [15, 5]


def test_the_preemptive_bound_by_hand():
    # On machine 0, the second job arrives at 2 with 10 to follow, and interrupts the first.
    shop = Instance.from_jobs([[(0, 6), (1, 8)], [(2, 2), (0, 3), (3, 10)]])
    bounds = machine_bounds(shop.machines, shop.durations, shop.offsets, shop.machine_count)
    assert bounds.tolist() == [17, 14, 15, 15]


@settings(max_examples=60)
@given(SHOPS)
def test_every_efforts_bounds_hold_the_proven_optimum(jobs):
    shop = Instance.from_jobs(jobs)
    best = fabdispatch.cpsat(shop, warm_start=False)
    assert best.optimal
    for effort in EFFORTS:
        evidence = examine(shop, effort, {shop.size: 1.5})
        assert evidence.lower <= best.makespan <= evidence.upper
        assert np.isfinite(evidence.predictors).all()

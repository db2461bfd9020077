import numpy as np
import pytest

import fabdispatch
from fabdispatch.agents.pretrained import pretrained
from fabdispatch.datasets.jobshop.instance import Instance


@pytest.mark.parametrize("kind", ["fab", "jobshop"])
def test_a_shipped_model_is_small_and_records_its_training(kind):
    assert pretrained(kind).stat().st_size < 1e6
    assert fabdispatch.load_model(f"pretrained-{kind}").about["finetuning"][-1]["episodes"] > 0


def test_the_fab_policy_is_a_gain_over_the_best_rule():
    comparison = fabdispatch.evaluate(policies=["atcs", "Pretrained"], replications=6, workers=1)
    assert comparison.summary["Pretrained"]["versus"]["verdict"] == "gain"


def test_the_fab_policy_has_no_category_and_no_column_with_a_unit_of_time():
    schema = fabdispatch.load_model("pretrained-fab").schema
    columns = schema.status + schema.candidates
    assert [column for column in columns if column.categories or column.unit == "h"] == []


def test_the_fab_policy_costs_less_in_a_fab_that_it_never_saw():
    policies = ["model", "atcs", "pretrained"]
    summary = fabdispatch.evaluate("generated:3", policies, replications=2, workers=1).summary
    assert min(policies, key=lambda name: summary[name]["cost"]["mean"]) == "pretrained"


def test_the_job_shop_policy_beats_the_published_networks():
    comparison = fabdispatch.evaluate_jobshop("taillard", "pretrained", workers=1)
    assert comparison.summary["pretrained"]["gap"]["mean"] < 8


def test_samples_shorten_a_schedule():
    one, many = (fabdispatch.solve("ta01", "pretrained", samples=k) for k in (1, 64))
    assert 1231 <= many.makespan < one.makespan


@pytest.mark.parametrize(
    "jobs",
    [[[(0, 5)]], [[(0, 0), (1, 0)], [(0, 0)]], [[(0, 3), (0, 2), (1, 9)], [(1, 4)], [(0, 7)] * 5]],
)
def test_it_schedules_odd_shops(jobs):
    fabdispatch.validate(fabdispatch.solve(Instance.from_jobs(jobs), "pretrained", samples=3))


def test_the_unit_of_time_does_not_matter():
    shop = fabdispatch.generate("taillard", 200, 10, 0)
    seconds = Instance.from_jobs([[(m, 3600 * time) for m, time in job] for job in shop.jobs])
    hours, scaled = (fabdispatch.solve(one, "pretrained").makespan for one in (shop, seconds))
    assert scaled / 3600 == pytest.approx(hours, rel=0.002)
    assert hours < 1.01 * np.bincount(shop.machines, shop.durations).max()

import numpy as np
import pytest

from fabdispatch.decision import Column, Decision, Schema, choose
from fabdispatch.rules import FAB_RULES, Ranking, atcs


def table(draw=None, **columns):
    """A decision in which lists are candidate columns and numbers are status columns."""
    rows = {name: value for name, value in columns.items() if isinstance(value, list)}
    status = {name: value for name, value in columns.items() if name not in rows}
    schema = Schema(tuple(map(Column, status)), tuple(map(Column, rows)))
    return Decision(schema, list(status.values()), np.transpose(list(rows.values())), draw)


# The first lot has no due date. The others' critical ratios are 2, 0.5 and 0.8.
QUEUE = table(
    waiting_time=[4, 3, 2, 1],
    process_time=[3, 2, 4, 1],
    remaining_work=[5, 2, 10, 50],
    has_due=[0, 1, 1, 1],
    time_to_due=[0, 4, 5, 40],
    slack=[0, 2, -5, -10],
    setup_time=[1, 1, 0, 0],
    priority=[0, 1, 0, 1],
)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("fifo", [0, 1, 2, 3]),
        ("spt", [3, 1, 0, 2]),
        ("srpt", [1, 0, 2, 3]),
        ("edd", [1, 2, 3, 0]),
        ("cr", [2, 3, 1, 0]),
        ("slack", [3, 2, 1, 0]),
        ("setup", [2, 3, 0, 1]),
        ("priority", [1, 3, 0, 2]),
    ],
)
def test_each_rule_orders_a_queue(name, order):
    assert np.argsort(-FAB_RULES[name](QUEUE), kind="stable").tolist() == order


def test_atcs_is_the_logarithm_of_the_published_index():
    decision = table(
        weight=[2, 1],
        process_time=[4, 2],
        slack=[12, -5],
        setup_time=[0, 1],
        has_due=[1, 1],
        mean_process_time=3,
        mean_setup_time=0.5,
    )

    # w / p * exp(-max(slack, 0) / (k1 * mean p)) * exp(-s / (k2 * mean s)).
    expected = [2 / 4 * np.exp(-12 / 6), 1 / 2 * np.exp(-1 / 2)]
    assert np.exp(atcs(decision, k1=2, k2=4)) == pytest.approx(expected)


def test_the_random_rule_gives_each_row_an_equal_share_of_draws():
    draws = (np.arange(9) + 0.5) / 9

    rows = [choose(FAB_RULES["random"], table(draw, x=[0, 0, 0])) for draw in draws]

    assert rows == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_a_ranking_breaks_ties_by_later_rules_and_then_by_row():
    def order(*names):
        return np.argsort(-Ranking([FAB_RULES[name] for name in names])(QUEUE)).tolist()

    assert order("priority", "setup") == [3, 1, 2, 0]
    assert order("setup") == [2, 3, 0, 1]


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("odd", [2, 1, 3, 0]),
        ("mod", [1, 3, 2, 0]),  # The modified due dates are 2, 4 and 3.
        ("winq", [3, 0, 2, 1]),
        ("fsvct", [1, 0, 3, 2]),  # Expected cycle times are 30, 45, 20 and 25.
        ("fsmct", [2, 1, 0, 3]),
        ("mivs", [2, 0, 3, 1]),
    ],
)
def test_each_published_fab_rule_orders_a_queue(name, order):
    queue = table(
        has_due=[0, 1, 1, 1],
        process_time=[3, 2, 4, 1],
        operation_slack=[0, 1, -5, 3],
        next_load=[1, 5, 2, 0],
        total_process_time=[10, 5, 15, 20],
        even_age=[10, 5, 50, 20],
        remaining_cycle_time=[20, 40, 5, 5],
        step_excess=[1, -1, 2, -2],
        next_step_excess=[1, 1, -1, -1],
    )

    assert np.argsort(-FAB_RULES[name](queue), kind="stable").tolist() == order

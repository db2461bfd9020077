"""The engine against queueing theory."""

from math import factorial

import numpy as np
import pytest
from fab_builders import lots, run, shop, step

LOTS = 30_000
GAP = 10  # Mean minutes between Poisson releases.


def queue(time, tools=1, **keys):
    stream = [{"every": {"exponential": GAP}, "count": LOTS}]
    model = shop({"m": {"tools": tools}}, a=lots(step(time), releases=stream))
    floor = run(model, until=1.1 * GAP * LOTS, **keys).floor
    assert len(floor.completions) == LOTS
    return np.array([lot.completed - lot.released for lot in sorted(floor.completions)])


def assert_mean(values, expected):
    """Within four standard errors of 30 batch means, which must themselves be under 3%."""
    means = values.reshape(30, -1).mean(axis=1)
    error = means.std(ddof=1) / np.sqrt(len(means))
    assert error < 0.03 * expected
    assert means.mean() == pytest.approx(expected, abs=4 * error)


@pytest.mark.parametrize(("tools", "service"), [(1, 6), (2, 14), (5, 38)])
def test_mmc_agrees_with_erlang_c(tools, service):
    offered = service / GAP
    all_busy = offered**tools / factorial(tools) / (1 - offered / tools)
    waits = all_busy / (all_busy + sum(offered**k / factorial(k) for k in range(tools)))

    cycle_times = queue({"exponential": service}, tools)

    assert_mean(cycle_times, service + waits * service / (tools - offered))


@pytest.mark.parametrize(
    ("time", "variance"),
    [
        (6, 0),
        ({"uniform": [0, 12]}, 12**2 / 12),
        ({"exponential": 6}, 6**2),
        ({"triangular": [0, 3, 15]}, (3**2 + 15**2 - 3 * 15) / 18),
        ({"lognormal": [6, 4]}, 4**2),
    ],
)
def test_mg1_agrees_with_pollaczek_khinchine(time, variance):
    # Each has mean 6, so the load is 0.6 and the wait is rate * E[S^2] / (2 * (1 - 0.6)).
    assert_mean(queue(time, seed=1), 6 + (variance + 6**2) / GAP / 0.8)


def test_littles_law_holds_on_a_fab_with_batches_setups_and_outages():
    floor = run("minifab", until=700 * 1440).floor
    totals = floor.totals()

    hours = np.mean([lot.completed - lot.released for lot in floor.completions]) / 60
    # 81 lots a week. Only the few lots still inside, of 8,100, keep this from being exact.
    assert totals.wip / totals.hours == pytest.approx(81 / (7 * 24) * hours, rel=0.01)

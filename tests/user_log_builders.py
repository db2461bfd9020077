"""Small logs as users export them."""

from functools import cache

import numpy as np
import pandas as pd

from fabdispatch.datasets.logs.user import load_log

START = pd.Timestamp("2024-03-11 06:00")


def fifo_log(decisions=120, seed=0, low=2, high=7):
    """A first-in, first-out log with its rows in no particular order within a decision."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(low, high + 1, decisions)
    owner = np.repeat(np.arange(decisions), sizes)
    frame = pd.DataFrame(
        {
            "decision": owner + 1,
            "tool": rng.choice(["etch 1", "etch 2", "Ätzer"], decisions)[owner],
            "wip": rng.integers(80, 120, decisions)[owner],
            "lot": [f"L{number:05}" for number in rng.permutation(len(owner))],
            "recipe": rng.choice(["oxide", "poly", "metal"], len(owner)),
            "wait": rng.permutation(len(owner)) / 100,
            "work": rng.integers(4, 160, len(owner)) / 4,
        }
    )
    frame["chosen"] = (frame.wait == frame.groupby("decision").wait.transform("max")).astype(int)
    return frame


def timed_log(**options):
    """Decisions 50 minutes apart, whose lots give their arrival instead of their wait."""
    frame = fifo_log(**options)
    frame["now"] = START + pd.to_timedelta(50 * frame.decision, "min")
    frame["arrived"] = frame.now - pd.to_timedelta((100 * frame.pop("wait")).round(), "min")
    return frame


RULES = {  # The lot with the lowest key goes first.
    "fifo": lambda lot, setup, rng: lot["arrived"],
    "lifo": lambda lot, setup, rng: -lot["arrived"],
    "shortest": lambda lot, setup, rng: lot["work"],
    "due date": lambda lot, setup, rng: lot["due"],
    "least slack": lambda lot, setup, rng: lot["due"] - lot["work"],
    "priority": lambda lot, setup, rng: (-lot["priority"], lot["arrived"]),
    "hot": lambda lot, setup, rng: (not lot["hot"], lot["arrived"]),
    "same recipe": lambda lot, setup, rng: (lot["recipe"] != setup, lot["arrived"]),
    "random": lambda lot, setup, rng: rng.random(),
}
HONEST = ["decision", "now", "tool", "setup", "lot", "arrived", "due", "wait", "slack", "recipe"]
HONEST += ["work", "priority", "hot", "chosen"]


@cache
def line_log(rule, decisions=400, tools=1, batch=1, length=None, seed=0):
    """Tools that share a queue, in which lots wait from one decision to the next.

    Arrivals are random, or keep the queue at a fixed `length`. `final_wait` is joined on.
    """
    rng = np.random.default_rng(seed)
    now, count, queue, rows, final = 0.0, 0, [], [], {}
    setups = [f"R{tool}" for tool in range(tools)]
    for decision in range(decisions):
        gap = rng.uniform(10, 50)
        now, tool = round(now + gap, 1), rng.integers(tools)
        arrivals = length - len(queue) if length else rng.poisson(3 * batch / (1 + len(queue) / 3))
        for _ in range(max(arrivals, not queue)):
            count += 1
            arrived = round(now - rng.uniform(0, gap), 1)
            queue.append(
                {
                    "lot": f"L{count}",
                    "arrived": arrived,
                    "due": arrived + round(rng.uniform(0, 3000)),
                    "recipe": f"R{rng.integers(5)}",
                    "work": round(rng.lognormal(3, 0.8), 1),
                    "priority": rng.choice([1, 2, 3], p=[0.6, 0.3, 0.1]),
                    "hot": rng.choice(["", "Hot", "Super"], p=[0.95, 0.03, 0.02]),
                }
            )
        ranked = sorted(queue, key=lambda lot: RULES[rule](lot, setups[tool], rng))
        started = [lot for lot in ranked if lot["recipe"] == ranked[0]["recipe"]][:batch]
        status = {"decision": decision, "now": now, "tool": f"T{tool}", "setup": setups[tool]}
        rows += [status | lot | {"chosen": int(lot in started)} for lot in queue]
        final |= {lot["lot"]: round(now - lot["arrived"], 1) for lot in started}
        queue, setups[tool] = [lot for lot in queue if lot not in started], started[0]["recipe"]
    frame = pd.DataFrame(rows)
    frame["wait"] = (frame.now - frame.arrived).round(1)
    frame["slack"] = ((frame.due - frame.now - frame.work) / 60).round(2)
    frame["final_wait"] = frame.lot.map(final)
    times = {name: pd.to_timedelta(frame[name], "min") for name in ("now", "arrived", "due")}
    return frame.assign(**{name: (START + time).dt.round("s") for name, time in times.items()})


def chosen_first(frame):
    return frame.sort_values(["decision", "chosen"], ascending=[True, False], ignore_index=True)


def of_chosen(frame, column):
    """The chosen row's value, on every row of its decision."""
    return frame.decision.map(frame[frame.chosen == 1].set_index("decision")[column])


def column(log, name):
    is_status, index = log.schema.places[name]
    values = (log.status if is_status else log.candidates)[:, index]
    names = log.schema[name].categories
    return values if names is None else [names[int(code)] for code in values]


def read_as(frame, name, **options):
    role = load_log(frame, **options).reading[name]
    return f"{role.part} {role.kind}" if role.part else role.reason


def assert_same(log, other):
    assert log.schema == other.schema
    for name in ("status", "candidates", "offsets", "chosen"):
        np.testing.assert_allclose(getattr(log, name), getattr(other, name), atol=1e-5)

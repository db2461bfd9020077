"""Small logs as users export them."""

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

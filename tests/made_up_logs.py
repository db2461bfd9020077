"""Logs of made-up experts, for which the right answer and its probability are known."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from fabdispatch import Decision
from fabdispatch._util.ragged import offsets_of
from fabdispatch.datasets.logs.log import Log
from fabdispatch.decision import Column, Schema

COLOURS = ("red", "green", "blue", "grey")
SCHEMA = Schema(
    (Column("mounted", "", COLOURS), Column("here")),
    (Column("colour", "", COLOURS), Column("wait"), Column("place"), Column("noise")),
)


def made_up_log(policy, decisions, seed=0, slip=0.0, missing=0.0):
    """The log, and the row that `policy` would have chosen without slips."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 9, decisions)
    offsets, rows = offsets_of(sizes), sizes.sum()
    status = np.c_[rng.integers(4, size=decisions), rng.random(decisions)].astype(np.float32)
    noise = np.where(rng.random(rows) < missing, np.nan, rng.normal(size=rows))
    columns = rng.integers(4, size=rows), rng.exponential(5, rows), rng.random(rows), noise
    candidates = np.stack(columns, 1).astype(np.float32)
    tables = np.split(candidates, offsets[1:-1])
    meant = np.array(
        [policy(Decision(SCHEMA, *d)).argmax() for d in zip(status, tables, strict=True)]
    )
    chosen = np.where(rng.random(decisions) < slip, rng.integers(sizes), meant)
    zeros = np.zeros(decisions, int)
    return Log(
        SCHEMA, status, candidates, offsets, chosen, chosen, zeros, ("",), zeros, zeros
    ), meant


# With two categories that no model has seen.
WIDER = Schema(
    *(
        tuple(replace(c, categories=c.categories and (*c.categories, "new", "newer")) for c in part)
        for part in (SCHEMA.status, SCHEMA.candidates)
    )
)


def log_of(schema, status, tables):
    zeros, offsets = np.zeros(len(tables), int), offsets_of([len(table) for table in tables])
    values = np.array(status, np.float32), np.concatenate(tables, dtype=np.float32)
    return Log(schema, *values, offsets, zeros, zeros, zeros, ("",), zeros, zeros)


@st.composite
def queues(draw):
    """Any length, with ties, missing cells, wild values and categories unseen in training."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.sampled_from([1, 2, 3, 7, 20, 512, 513]))
    noise = rng.choice([np.nan, 0, -1.5, 2, 1e6], n)
    table = np.c_[rng.integers(6, size=n), rng.exponential(5, n).round(), rng.random(n), noise]
    return np.float32([rng.integers(6), rng.random()]), table.astype(np.float32)

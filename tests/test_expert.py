import numpy as np
import pytest

from fabdispatch import Decision, Expert, InputError, Override, choose, rules
from fabdispatch.decision import Column, Schema

SCHEMA = Schema((Column("busy"),), (Column("waiting_time", "h"), Column("process_time", "h")))
SHORT = Override("short job", lambda d: d.process_time < 2, rules.fifo)
RUSH = Override("rush", lambda d: d.busy == 1, rules.spt)


def queue(*rows, busy=0, draw=0.5):
    return Decision(SCHEMA, [busy], rows, draw)


def test_the_base_rule_decides_when_no_override_applies():
    assert Expert(rules.fifo, [SHORT, RUSH]).decide(queue([5, 4], [3, 3])) == (0, 0, "")


def test_an_override_picks_among_the_rows_it_flags():
    # Rows 1 and 2 are short; of those, row 1 has waited longer.
    decision = queue([5, 4], [3, 1.5], [2, 1])
    assert Expert(rules.fifo, [SHORT]).decide(decision) == (0, 1, "short job")


def test_the_first_override_that_applies_wins():
    decision = queue([5, 4], [3, 1.5], [2, 1], busy=1)
    assert Expert(rules.fifo, [RUSH, SHORT]).decide(decision) == (0, 2, "rush")
    assert choose(Expert(rules.fifo, [SHORT, RUSH]), decision) == 1


def test_an_override_that_agrees_with_the_rule_is_not_counted():
    assert Expert(rules.fifo, [SHORT]).decide(queue([5, 1], [3, 4])) == (0, 0, "")


def test_slips_happen_as_often_as_asked_and_hit_every_row():
    expert = Expert(rules.fifo, slip=0.2)
    draws = np.random.default_rng(0).random(5000)
    verdicts = [expert.decide(queue([4, 1], [3, 1], [2, 1], [1, 1], draw=d)) for d in draws]
    # A slip takes each of the four rows with chance 0.05, and row 0 is the rule's own.
    shares = np.bincount([verdict.choice for verdict in verdicts]) / len(draws)
    assert shares == pytest.approx([0.85, 0.05, 0.05, 0.05], abs=0.012)
    assert {verdict.override for verdict in verdicts} == {"", "slip"}


def test_bad_experts_are_refused():
    with pytest.raises(InputError, match="name of its own"):
        Expert(rules.fifo, [SHORT, SHORT])
    with pytest.raises(InputError, match="slip"):
        Expert(rules.fifo, slip=1.5)
    with pytest.raises(InputError, match="'vague' must give true or false"):
        Expert(rules.fifo, [Override("vague", rules.spt, rules.fifo)]).decide(queue([1, 1]))

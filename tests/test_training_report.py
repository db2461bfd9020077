import html
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import fabdispatch
from fabdispatch._util.ragged import offsets_of
from fabdispatch.agents.explain.clauses import Clause, quantities_of
from fabdispatch.agents.explain.conditions import find_conditions
from fabdispatch.agents.explain.explanation import Rule, explain
from fabdispatch.agents.explain.report import write_training_report
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.reading import Reading, Role
from fabdispatch.decision import Column, Schema

SCHEMA = Schema(
    (Column("load"), Column("loaded", categories=("red", "blue"))),
    (
        Column("wait", "h"),
        Column("heat", "K"),
        Column("unused"),
        Column("colour", categories=("blue", "green", "red")),
    ),
)


def planted(flags_of, count=5000, gaps=0.0):
    """The longest wait is taken, but among the flagged rows if there are any."""
    rng = np.random.default_rng(1)
    offsets = offsets_of(rng.integers(2, 8, count))
    rows = offsets[-1]
    status = np.c_[rng.random(count), rng.integers(2, size=count)].astype(np.float32)
    table = np.c_[rng.random((rows, 3)) * [10, 400, 1], rng.integers(3, size=rows)]
    table[rng.random(rows) < gaps, 1] = np.nan
    zeros = np.zeros(count, int)
    log = Log(SCHEMA, status, table.astype(np.float32), offsets, *[zeros] * 3, ("",), zeros, zeros)
    usual = np.array([d.wait.argmax() for d in log])
    chosen = np.array([(d.wait + 100 * flags_of(d)).argmax() for d in log])
    override = (chosen != usual).astype(int)
    return replace(log, chosen=chosen, rule_choice=usual, override=override, overrides=("", "hot"))


def without_rule(log):
    return replace(log, rule_choice=log.chosen, override=0 * log.override, overrides=("",))


def conditions_of(log):
    parts = split(log)
    return find_conditions(log, parts.training, parts.test)


def clauses_of(condition):
    return {
        str(clause).replace("at least 150", "over 150").replace("at least", "above")
        for clause in condition.clauses
    }


@pytest.fixture(scope="module")
def training():
    log = planted(lambda d: (d.heat > 370) & (d.load < 0.5), gaps=0.05)
    return fabdispatch.train(log, epochs=8)


@pytest.fixture(scope="module")
def found(training):
    return explain(training)


def test_a_planted_override_is_recovered_with_its_thresholds(found):
    (condition,) = found.conditions

    assert condition.override == "hot"
    assert {"its heat is above 370 K", "load is below 0.5"} <= clauses_of(condition)
    assert condition.precision > 0.9 and condition.coverage > 0.9


@pytest.mark.parametrize(
    ("flags_of", "clause"),
    [
        (lambda d: d.colour == "green", "its colour is green"),
        (lambda d: d.colour == ("red", "blue")[int(d.loaded)], "its colour matches loaded"),
        (lambda d: d.heat > 2 * d.heat.mean(), "its heat is above 2 times the queue's mean"),
        (lambda d: d.heat < d.heat.mean() - 150, "its heat is over 150 K below the queue's mean"),
    ],
)
def test_conditions_name_categories_and_compare_with_the_queue(flags_of, clause):
    assert clause in clauses_of(conditions_of(planted(flags_of))[0])


def test_a_column_of_two_values_is_named_by_the_value_it_has():
    quantities = quantities_of(planted(lambda d: d.heat > 300, count=200))
    denials = {str(Clause(q, "below", 0.5)) for q in quantities if q.form == "is"}

    assert {text for text in denials if "loaded" in text} == {"loaded is red", "loaded is blue"}
    assert "its colour is not green" in denials


def test_a_missing_number_can_be_the_reason():
    log = planted(lambda d: np.isnan(d.heat), gaps=0.05)

    assert "its heat is missing" in clauses_of(conditions_of(log)[0])


@pytest.mark.parametrize(
    ("role", "clause"),
    [
        (Role("heat", "number", "candidate", offset=1e9), "its heat is above 1,000,000,370 K"),
        (Role("heat", "timestamp", "candidate", since="now"), "its heat is over 370 K away"),
    ],
)
def test_a_threshold_is_given_as_the_users_table_would_write_it(role, clause):
    reading = Reading("event", "taken", (*Reading.of_schema(SCHEMA).columns, role))

    found = conditions_of(replace(planted(lambda d: d.heat > 370), reading=reading))[0]

    assert clause in clauses_of(found)
    assert found.precision > 0.9


def test_times_are_worded_as_a_person_would():
    log = without_rule(planted(lambda d: False, count=200))
    log.candidates[:, :2] = log.candidates[:, :2] * [-1, 1] - [0, 200]
    names = Column("arrival", "h"), Column("due_date", "h")
    schema = replace(SCHEMA, candidates=(*names, *SCHEMA.candidates[2:]))
    times = (Role(column.name, "timestamp", "candidate", since="now") for column in names)
    reading = Reading("event", "taken", (*Reading.of_schema(schema).columns, *times))
    rule = Rule("arrival", "smallest", 1)
    quantities = quantities_of(replace(log, schema=schema, reading=reading), rule)

    def said(column, of, form, relation, threshold):
        (quantity,) = (q for q in quantities if (q.column, q.of, q.form) == (column, of, form))
        return str(Clause(quantity, relation, threshold))

    assert said("arrival", "pick", "value", "above", -6) == "the oldest lot has waited under 6 h"
    assert said("arrival", "candidate", "value", "at most", -2) == "it has waited at least 2 h"
    assert said("due_date", "candidate", "value", "below", 8) == "its due date is under 8 h away"
    assert said("due_date", "candidate", "value", "below", -8) == "its due date was over 8 h ago"
    assert said("due_date", "candidate", "value", "below", 0) == "its due date has passed"
    assert (
        said("due_date", "candidate", "pick", "below", -24)
        == "its due date is over 24 h before that of the oldest lot"
    )


def test_conditions_are_measured_on_held_out_decisions_alone():
    log = planted(lambda d: d.heat > 370)
    test = split(log).test
    before = conditions_of(log)[0]
    log.chosen[test] = log.rule_choice[test]

    after = conditions_of(log)[0]

    assert (after.clauses, after.support) == (before.clauses, before.support)
    assert before.precision > 0.9 and after.precision == 0 and after.coverage is None


@pytest.mark.parametrize("count", [100, 5000])
def test_random_slips_yield_no_condition(count):
    rng = np.random.default_rng(2)

    assert conditions_of(planted(lambda d: rng.random(d.size) < 0.08, count)) == []


def test_an_unused_column_has_no_importance(found):
    losses = {column.column: column.loss for column in found.importance}

    assert list(losses)[:3] == ["wait", "heat", "load"]
    assert abs(losses["unused"]) < 0.01 < 0.04 < losses["load"]


def test_each_table_accounts_for_every_test_decision(training, found):
    for groups in (found.by_queue_length, found.by_override, found.calibration):
        assert sum(group.decisions for group in groups) == len(training.hits)
        assert sum(g.decisions * g.accuracy for g in groups) == pytest.approx(training.hits.sum())
    assert [group.name for group in found.by_queue_length] == ["2", "3", "4 to 5", "6 to 9"]
    assert found.by_override[1].accuracy == pytest.approx(training.override_accuracy)
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["rule"] is None


def test_a_log_without_a_rule_gets_the_closest_one(training):
    found = explain(replace(training, log=without_rule(training.log)))

    assert found.rule == Rule("wait", "largest", pytest.approx(training.rule_accuracy))
    assert "its heat is above 370 K" in clauses_of(found.conditions[0])


def test_a_choice_among_rows_that_tie_under_the_rule_is_no_override(training):
    log = without_rule(planted(lambda d: False))
    log.candidates[:, 0] = log.candidates[:, 0].round()

    found = explain(replace(training, log=log))

    assert [group.name for group in found.by_override] == ["rule followed"]


def test_the_page_is_self_contained_and_keeps_users_text_as_text(training, tmp_path):
    name = "<script>$x^{$</script>"
    roles = (*Reading.of_schema(SCHEMA).columns, Role(name, "identifier", reason=name))
    reading = Reading("event", "taken", roles, notes=(name,))
    log = replace(training.log, reading=reading, overrides=("", name))

    write_training_report(replace(training, log=log), tmp_path / "page.html")

    page = (tmp_path / "page.html").read_text("utf-8")
    text = html.unescape(re.sub(r"<[^>]*>", "", page))
    assert not re.search("<(script|link)", page)
    assert re.findall(r'<img[^>]* src="(.{5})', page) == ["data:"] * 2
    assert page.count("<h2") == 6
    assert text.count(name) == 5
    assert "370 K" in text


@pytest.mark.parametrize("kept", [["heat"], ["colour"], ["load", "wait", "colour"]])
def test_ten_decisions_with_few_columns_make_a_page(kept, tmp_path):
    log = without_rule(planted(lambda d: d.heat > 300, count=10, gaps=0.3))
    ignore = set(SCHEMA.places) - set(kept)

    fabdispatch.train(log, ignore=ignore, epochs=1, report=tmp_path / "page.html")

    assert "every figure here is rough" in (tmp_path / "page.html").read_text("utf-8")

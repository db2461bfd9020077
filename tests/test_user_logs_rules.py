"""The site's rule in a user's log: its picks, and columns that record departures from them."""

import numpy as np
import pytest
from user_log_builders import assert_same, fifo_log, of_chosen, read_as

import fabdispatch
from fabdispatch import InputError, load_log
from fabdispatch.agents.explain.closest_rule import with_closest_rule


def top(frame, values):
    return values == values.groupby(frame.decision).transform("max")


def overridden_log():
    """First in, first out, but in every fourth decision some other lot."""
    frame = fifo_log(400, low=3)
    frame["proposed"] = frame.chosen
    luck = frame.wait * 0 + np.random.default_rng(1).random(len(frame)) - frame.proposed
    frame["chosen"] = np.where(frame.decision % 4, frame.proposed, top(frame, luck))
    return frame


def test_a_named_rule_column_defines_the_overrides_and_is_no_feature():
    log = load_log(overridden_log(), rule="PROPOSED")
    assert np.array_equal(log.overridden, np.arange(1, 401) % 4 == 0)
    assert "proposed" not in log.schema.places and not log.reading.notes
    assert "`rule='proposed'`" in load_log(overridden_log()).reading.notes[0]


def test_the_choice_and_the_rules_pick_may_be_a_lots_id():
    frame = overridden_log()
    by_id = frame.assign(
        proposed=of_chosen(frame.assign(chosen=frame.proposed), "lot").str.lower(),
        chosen=frame.lot.where(frame.chosen == 1),
    )
    log, expected = load_log(by_id, rule="proposed"), load_log(frame, rule="proposed")
    assert_same(log, expected)
    assert np.array_equal(log.rule_choice, expected.rule_choice)


def test_an_id_is_matched_to_the_lots_and_not_to_a_proposal_that_mostly_agrees():
    frame = overridden_log()
    frame = frame[(frame.decision % 4 > 0) | (frame.decision < 40)]
    by_id = frame.assign(chosen=of_chosen(frame, "lot"))
    by_id.insert(0, "proposed", by_id.lot.where(by_id.pop("proposed") == 1))
    assert_same(load_log(by_id, rule="proposed"), load_log(frame, rule="proposed"))


@pytest.mark.parametrize(
    ("rule", "message"),
    [("chosen", "a column of their own"), ("recipe", "holds that row's id"), ("x", "is proposed")],
)
def test_a_column_that_is_no_rules_pick_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        load_log(overridden_log().assign(x=0), rule=rule)


@pytest.mark.parametrize(
    ("name", "usual", "period"),
    [("remark", None, 4), ("remark", "fine", 4), ("code", None, 8), ("Motif", None, 4)],
)
@pytest.mark.parametrize("rule", [None, "proposed"])
def test_a_reason_given_for_overrides_is_left_out(name, usual, period, rule):
    frame = overridden_log()
    frame[name] = np.where(frame.decision % period, usual, frame.tool)
    frame = frame if rule else frame.drop(columns="proposed")
    assert "where the usual rule was overridden" in read_as(frame, name, rule=rule)


def test_a_reason_on_one_row_or_among_routine_remarks_is_left_out():
    frame = overridden_log()
    reason = frame.tool.where(frame.decision % 4 == 0)
    layouts = [
        reason.where(frame.proposed == 1),
        reason.where(~frame.decision.duplicated()),
        reason.mask(frame.decision % 8 == 1, "ok"),
    ]
    for cells in layouts:
        assert "was overridden" in read_as(frame.assign(comment=cells), "comment", rule="proposed")


def test_a_shift_that_never_follows_the_rule_stays():
    frame = overridden_log()
    frame["shift"] = np.where(frame.decision % 4, "day", "night")
    frame["decision"] += 1000 * (frame.decision // 80) + 500 * (frame.decision % 4 == 0)
    assert read_as(frame, "shift", rule="proposed") == "status category"


@pytest.mark.parametrize("column", ["wait", "work"])
def test_a_mode_under_which_another_rule_holds_stays(column):
    frame = fifo_log(400, low=3)
    frame["mode"] = np.where(frame.decision % 4, None, "rush")
    shortest = top(frame, -frame[column] + frame.wait / 1000)
    frame["chosen"] = np.where(frame.decision % 4, frame.chosen, shortest)
    assert read_as(frame, "mode") == "status category"


def test_the_closest_rule_may_be_a_flag_or_have_a_second_column():
    def closest(frame):
        log = load_log(frame)
        log, rule = with_closest_rule(log, log, np.arange(len(log)))
        return str(rule), rule.agreement, log.overridden.mean()

    flagged = overridden_log().drop(columns="wait")
    flagged["proposed"] = np.where(flagged.proposed, "x", None)
    assert closest(flagged) == ("the row marked proposed", 0.75, 0.25)
    frame = fifo_log(400, low=5, high=9)
    frame["urgency"] = np.random.default_rng(2).integers(5, size=len(frame))
    frame["chosen"] = top(frame, 100 * frame.urgency + frame.wait)
    assert closest(frame) == ("the largest urgency, then the largest wait", 1, 0)


def test_a_few_picks_are_printed_and_a_total_is_no_decision():
    frame = fifo_log()
    frame["hot"] = np.where(frame.index % 40, None, "x")
    model = fabdispatch.train(frame, epochs=10).model
    one = frame[frame.decision == 3].assign(hot=None)
    printed = str(fabdispatch.predict(model, one.drop(columns="chosen")))
    assert f"decision 3: lot {one.lot[one.wait.idxmax()]}," in printed and "empty" not in printed
    with pytest.raises(InputError, match="row 1, column decision: this row is a total"):
        fabdispatch.predict(model, one.assign(decision=["Summe:", *["3"] * (len(one) - 1)]))


def test_a_misspelt_name_is_looked_for_in_the_header_not_in_a_padded_title(tmp_path):
    text = "Exported on;2025-04-15;;;;;;\n" + fifo_log().to_csv(sep=";", index=False)
    (tmp_path / "log.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match="no column is named 'chosn'; did you mean 'chosen'"):
        load_log(tmp_path / "log.csv", chosen="chosn")

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from user_log_builders import assert_same, column, fifo_log, read_as, timed_log

from fabdispatch import InputError, read_log
from fabdispatch.datasets.logs.reading import Reading
from fabdispatch.datasets.logs.user import inference, load_log
from fabdispatch.datasets.logs.user.cells import NO, YES
from fabdispatch.datasets.tables.parsing import BLANKS

RECORDED = "tests/data/log_v1.parquet"


def test_a_log_worked_by_hand():
    frame = pd.DataFrame(
        {
            "Event": ["E10", "E9", "E10", "E9", "E11", "E9"],
            "Tool": ["b", "a", "b", "a", None, "a"],
            "Wait": [1.5, 2, "n/a", 4, 5, 6],
            "Kind": ["hot", "Hot", None, "plain", "plain", "plain"],
            "Took": ["no", "", "YES", "x", "y", "0"],
        }
    )
    log = load_log(frame, "event", "took")

    # E9 comes before E10, and has the frame's rows 1, 3 and 5.
    assert log.offsets.tolist() == [0, 3, 5, 6]
    assert log.chosen.tolist() == log.rule_choice.tolist() == [1, 1, 0]
    np.testing.assert_equal(column(log, "Wait"), [2, 4, 6, 1.5, np.nan, 5])
    assert column(log, "Kind") == ["Hot", "plain", "plain", "Hot", "(missing)", "plain"]
    assert column(log, "Tool") == ["a", "b", "(missing)"]
    assert log.overrides == ("",)


def test_the_reading_is_printed_and_survives_json():
    reading = load_log(timed_log().assign(site="Dresden")).reading
    lines = [" ".join(line.split()) for line in str(reading).splitlines()]

    assert "tool status category" in lines
    assert "lot left out an identifier" in lines
    assert "site left out constant" in lines
    assert "arrived candidate timestamp hours after now" in lines
    assert "the earliest arrived is chosen in 100%" in lines[-1]
    assert Reading.from_json(json.loads(json.dumps(reading.to_json()))) == reading


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_the_order_of_the_rows_changes_nothing(seed):
    frame = timed_log(decisions=40, seed=seed, low=1)
    logs = [load_log(frame), load_log(frame.sample(frac=1, random_state=seed))]

    assert logs[0].reading == logs[1].reading
    for index in range(40):
        one, other = (log[index].candidates for log in logs)
        assert sorted(one.tolist()) == sorted(other.tolist())
        assert (one[logs[0].chosen[index]] == other[logs[1].chosen[index]]).all()


@pytest.mark.parametrize(
    ("yes", "no"),
    [(1.0, 0.0), (True, False), ("TRUE", "false"), ("Yes", "No"), ("y", "N"), ("X", None)],
)
def test_spellings_of_the_choice(yes, no):
    frame = fifo_log(20)
    assert_same(load_log(frame.assign(chosen=frame.chosen.map({1: yes, 0: no}))), load_log(frame))


def test_a_decision_with_no_choice_is_listed():
    frame = pd.DataFrame({"decision": list("aabbcc"), "x": range(6), "chosen": [0, 0, 1, 0, 1, 1]})
    with pytest.raises(InputError, match=r"no row is chosen in decision a \(row 1\)"):
        load_log(frame)


def test_several_chosen_rows_are_a_batch():
    frame = pd.DataFrame({"decision": list("aaabbb"), "x": [5, 1, 7, 2, 9, 4]})
    log = load_log(frame.assign(chosen=[0, 1, 1, 0, 0, 1], rule=[0, 0, 1, 1, 0, 0]), rule="rule")
    assert log.chosen_rows.tolist() == [False, True, True, False, False, True]
    assert log.overridden.tolist() == [False, True]
    assert log.take(np.array([1, 0])).chosen_rows.tolist() == [0, 0, 1, 0, 1, 1]


def test_two_decisions_under_one_id_are_no_batch():
    frame = timed_log()
    with pytest.raises(InputError, match="column decision: this id was used further up"):
        load_log(frame.assign(decision=frame.decision % 40))
    with pytest.raises(InputError, match=r"several chosen rows, and .* several values of"):
        load_log(frame.assign(decision=frame.decision - (frame.decision % 10 == 0)))


@pytest.mark.parametrize("names", [[1, 2, 3, 4], ["air", "train", "bus", "car"]])
@pytest.mark.parametrize("shares", [[0.3, 0.3, 0.1, 0.3], [0.92, 0.03, 0.03, 0.02]])
def test_travel_modes_are_a_category_however_popular_one_is(names, shares):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"individual": np.repeat(np.arange(210.0), 4), "mode": names * 210})
    frame["choice"] = np.tile(np.arange(4), 210) == np.repeat(rng.choice(4, 210, p=shares), 4)
    frame["ttme"] = np.where(frame["mode"] == names[3], 0, rng.integers(5, 99, 840))
    frame["hinc"] = np.repeat(rng.integers(2, 72, 210), 4)
    log = load_log(frame, "individual", "choice")

    assert list(log.schema.places) == ["hinc", "mode", "ttme"]
    assert column(log, "mode")[:4] == [str(name) for name in names]


@pytest.mark.parametrize(
    ("name", "make", "expected"),
    [
        ("lot_id", lambda f, r: r.permutation(len(f)) + 10**9, "an identifier"),
        ("lot", lambda f, r: "L" + (f.decision + f.groupby("decision").cumcount()).astype(str),
         "an identifier"),
        ("toolId", lambda f, r: f.wip % 5 + 101, "status category"),
        ("step_no", lambda f, r: r.integers(1, 40, len(f)), "candidate number"),
        ("product", lambda f, r: [f"P{n}" for n in r.integers(0, 60, len(f))],
         "candidate category"),
        ("hot", lambda f, r: r.random(len(f)) < 0.2, "candidate category"),
        ("bay", lambda f, r: r.choice(["1", "2", "3", "3A"], len(f)), "candidate category"),
        ("moves", lambda f, r: 3 * f.decision + f.wip % 2, "a running clock or counter"),
        ("hour", lambda f, r: f.decision % 24, "status number"),
        ("load", lambda f, r: f.wip.where(~f.decision.duplicated()), "status number"),
        ("load", lambda f, r: f.wip.where(r.random(len(f)) < 0.9), "status number"),
        ("tags", lambda f, r: [[1, 2]] * len(f), "neither text nor numbers"),
        ("remark", lambda f, r: None, "empty"),
    ],
)  # fmt: skip
def test_what_a_column_is_taken_for(name, make, expected):
    frame = fifo_log()
    frame[name] = make(frame, np.random.default_rng(1))
    assert read_as(frame, name) == expected


def test_numbered_recipes_can_still_be_matched():
    frame = fifo_log()
    log = load_log(frame.assign(recipe=frame.work * 4 % 5, current_recipe=frame.wip % 5))
    assert log.schema["recipe"].categories == log.schema["current_recipe"].categories
    assert log.schema["recipe"].categories == ("0", "1", "2", "3", "4")


def test_a_huge_offset_does_not_swallow_differences():
    frame = fifo_log()
    values = column(load_log(frame.assign(work=frame.work + 1e11)), "work")
    np.testing.assert_allclose(values - values[0], frame.work - frame.work[0])


def test_the_user_corrects_the_reading():
    log = load_log(fifo_log(), ignore=["WORK"], kinds={"wip": "category", "Lot": "category"})
    assert list(log.schema.places) == ["tool", "wip", "lot", "recipe", "wait"]
    assert log.schema["wip"].kind == "category"
    assert load_log(log, ignore="lot").reading["lot"].reason == "ignored"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decision": "decison"}, "did you mean 'decision'"),
        ({"chosen": "recipe"}, "row 1, column recipe: expected 1/0"),
        ({"chosen": "Decision"}, "cannot be both"),
        ({"ignore": ["wrok"]}, "did you mean 'work'"),
        ({"ignore": ["work", "wait", "recipe"]}, "nothing tells them apart"),
        ({"kinds": {"work": "text"}}, "unknown kind"),
        ({"kinds": {"recipe": "number"}}, "row 1, column recipe: expected a number"),
        ({"kinds": {"recipe": "timestamp"}}, "row 1, column recipe: expected a time"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        load_log(fifo_log(20), **options)


def test_a_big_log_is_judged_by_a_sample_but_read_whole(monkeypatch):
    frame = timed_log(decisions=400)
    whole = load_log(frame)
    monkeypatch.setattr(inference, "_SAMPLE_CELLS", 5000)
    assert_same(load_log(frame), whole)

    frame.loc[len(frame) - 1, "wip"] = 7
    log = load_log(frame)
    assert log.reading["wip"].part == "status"
    assert str(len(frame)) in log.reading.notes[-1]


@pytest.mark.parametrize("on_chosen", [0, 1])
@pytest.mark.parametrize("name", ["now", "tool", "wip"])
def test_an_odd_status_cell_is_outvoted_and_placed(name, on_chosen):
    frame = timed_log(low=3)
    clean, row = load_log(frame), frame.index[frame.chosen == on_chosen][9]
    odd = {"now": frame.now[row] - pd.Timedelta("1min"), "tool": "etch 1", "wip": 7}
    frame.loc[row, name] = odd[name] if frame[name][row] != odd[name] else "etch 2"
    log = load_log(frame)

    assert_same(log, clean)
    assert f"{name} differs from the rest of its decision on row {row + 1}." in str(log.reading)


def test_a_pair_that_disagrees_takes_neither_rows_word():
    frame = fifo_log(low=2, high=2)
    frame.loc[0, "wip"] = 7
    for rows in (frame, frame[::-1]):
        assert np.isnan(column(load_log(rows), "wip")[0])


def test_a_rare_flag_is_not_taken_for_odd_cells():
    frame = fifo_log(300)
    assert read_as(frame.assign(hot=frame.index % 500 == 7), "hot") == "candidate category"


@pytest.mark.parametrize(("yes", "no"), [("x", "no"), (1, 0)])
def test_a_blank_beside_marks_is_no(yes, no):
    frame = fifo_log()
    marked, full = (frame.assign(hot=np.where(frame.work > 30, yes, n)) for n in (None, no))
    assert_same(load_log(marked), load_log(full))


def test_a_stray_cell_comes_with_the_option_that_gets_past_it():
    frame = fifo_log().astype(str).rename(columns={"work": "Proc (h)"})
    frame.loc[3, "Proc (h)"] = "see note"
    with pytest.raises(InputError, match=r"`ignore='Proc \(h\)'`"):
        load_log(frame)


def test_a_log_with_other_names_asks_for_the_two_columns_and_lists_its_own(tmp_path):
    frame = fifo_log(20).rename(columns={"decision": "Event No", "chosen": "Took"})
    path = tmp_path / "log.csv"
    path.write_text("Week 3, final\n" + frame.to_csv(sep=";", decimal=",", index=False), "utf-8")
    for source in (path, frame):
        with pytest.raises(InputError, match=r"are Event No, tool, .*Took.*`decision=`.*`chosen=`"):
            load_log(source)


def test_the_docs_list_the_words_for_missing_yes_and_no():
    text = Path("docs/your-own-log.md").read_text("utf-8").lower()
    assert [word for word in BLANKS + YES + NO if word and f"`{word}`" not in text] == []


def test_a_recorded_log_is_read_as_it_is_stored():
    log = load_log(RECORDED, ignore=["Slack", "override"])
    assert log.reading is None
    assert set(read_log(RECORDED).schema.places) - set(log.schema.places) == {"slack"}


def test_an_export_of_a_recorded_log_keeps_its_bookkeeping_out_of_the_features(tmp_path):
    pd.read_parquet(RECORDED).to_csv(tmp_path / "log.csv")
    log, recorded = load_log(tmp_path / "log.csv"), read_log(RECORDED)

    assert set(log.schema.places) < set(recorded.schema.places)
    for name in log.schema.places:
        np.testing.assert_equal(column(log, name), column(recorded, name))
    for name in ("chosen", "rule_choice", "episode", "time"):
        np.testing.assert_equal(getattr(log, name), getattr(recorded, name))
    assert [log.overrides[i] for i in log.override] == [
        recorded.overrides[i] for i in recorded.override
    ]

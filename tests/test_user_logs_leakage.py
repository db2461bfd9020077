import numpy as np
import pandas as pd
import pytest
from user_log_builders import HONEST, RULES, chosen_first, fifo_log, line_log, of_chosen, timed_log

from fabdispatch.datasets.logs.user import load_log
from fabdispatch.datasets.tables.names import Question


def some(frame, share):
    return np.random.default_rng(5).random(len(frame)) < share


def later(frame, minutes):
    return frame.now + np.asarray(minutes * 60).astype("timedelta64[s]")


def started(frame):
    return later(frame, np.where(frame.chosen, 1 + frame.work / 10, 15 * frame.work))


LEAKS = {
    "start time": lambda f: f.now.where(f.chosen == 1),
    "start time, mostly": lambda f: f.now.where((f.chosen == 1) & some(f, 0.9)),
    "end time, at times": lambda f: later(f, f.work).where((f.chosen == 1) & some(f, 0.5)),
    "start time or 1900": lambda f: f.now.astype(str).where(f.chosen == 1, "1900-01-01 00:00:00"),
    "start time or words": lambda f: f.now.astype(str).where(f.chosen == 1, "not started"),
    "start time of every lot": lambda f: later(f, (1 - f.chosen) * (5 + f.work)),
    "start time, seldom": lambda f: later(f, f.work).where((f.chosen == 1) & some(f, 0.2)),
    "operator, seldom": lambda f: f.tool.where((f.chosen == 1) & some(f, 0.2)),
    "duration or zero, seldom": lambda f: f.work * f.chosen * some(f, 0.2),
    "start soon, or later": lambda f: started(f),
    "start soon, later or never": lambda f: started(f).where((f.chosen == 1) | some(f, 0.6)),
    "start soon or later, with gaps": lambda f: started(f).where(some(f, 0.7)),
    "duration or zero": lambda f: f.work * f.chosen,
    "duration or -1, mostly": lambda f: f.work.where((f.chosen == 1) & some(f, 0.9), -1),
    "further wait": lambda f: f.work * (1 - f.chosen),
    "reason for the others": lambda f: f.recipe.where(f.chosen == 0),
    "state": lambda f: np.where(f.chosen, "RUNNING", "WAITING"),
    "state, mostly": lambda f: np.where(f.chosen & some(f, 0.9), "RUNNING", "WAITING"),
    "many states": lambda f: np.where(f.chosen, "run ", "wait ") + f.recipe,
    "inverse flag": lambda f: 1 - f.chosen,
    "noisy flag": lambda f: f.chosen ^ some(f, 0.02),
    "the chosen lot": lambda f: of_chosen(f, "lot"),
    "the chosen recipe": lambda f: of_chosen(f, "recipe"),
    "the chosen work": lambda f: of_chosen(f, "work"),
    "the chosen work, mostly": lambda f: of_chosen(f, "work").where(f.decision % 5 > 0, 0),
    "the chosen work, with gaps": lambda f: of_chosen(f, "work").where(some(f, 0.9)),
    "the chosen arrival": lambda f: of_chosen(f, "arrived"),
    "the chosen lot's end": lambda f: later(f, of_chosen(f, "work")),
    "row number": lambda f: np.arange(len(f)),
    "row number with gaps": lambda f: np.cumsum(1 + some(f, 0.5)),
    "place": lambda f: f.groupby("decision").cumcount(),
    "place from the end": lambda f: f.groupby("decision").cumcount(ascending=False),
    "place as text": lambda f: "c" + f.groupby("decision").cumcount().astype(str),
    "time of writing": lambda f: f.now + f.groupby("decision").cumcount() * np.timedelta64(3, "ms"),
}


@pytest.mark.parametrize("sizes", [(1, 7), (2, 2)], ids=["uneven", "pairs"])
@pytest.mark.parametrize("leak", LEAKS)
def test_what_records_the_choice_is_left_out(leak, sizes):
    frame = chosen_first(timed_log(low=sizes[0], high=sizes[1]))
    log = load_log(frame.assign(extra=LEAKS[leak]))

    assert list(log.schema.places) == ["tool", "wip", "recipe", "work", "arrived"]
    assert log.reading["arrived"].since == "now"


@pytest.mark.parametrize("leak", ["row number", "place"])
def test_an_old_row_order_is_left_out_after_a_shuffle(leak):
    frame = chosen_first(timed_log()).assign(extra=LEAKS[leak])
    assert "extra" not in load_log(frame.sample(frac=1, random_state=0)).schema.places


def test_waiting_time_in_a_sorted_fifo_log_stays_and_is_reported():
    log = load_log(fifo_log().sort_values(["decision", "wait"], ascending=[True, False]))
    assert "wait" in log.schema.places
    assert "the highest wait is chosen in 100%" in log.reading.notes[0]


@pytest.mark.parametrize("sizes", [(1, 7), (2, 2), (20, 30)])
@pytest.mark.parametrize(("name", "share"), [("extra", 1), ("extra", 0.6), ("due", 0.2)])
@pytest.mark.parametrize("ahead", [1, -1], ids=["due", "arrival"])
def test_a_time_that_causes_the_choice_stays(sizes, name, share, ahead):
    frame = timed_log(low=sizes[0], high=sizes[1]).drop(columns="arrived")
    minutes = ahead * np.random.default_rng(2).exponential(300, len(frame))
    frame[name] = later(frame, minutes).where(some(frame, share))
    rank = frame[name].groupby(frame.decision).rank(method="first", na_option="bottom")
    assert name in load_log(frame.assign(chosen=rank == 1)).schema.places


def test_a_status_rewritten_on_the_chosen_row_is_left_out():
    frame = timed_log()
    frame["setup"] = np.array(["oxide", "poly", "metal"])[frame.wip % 3]
    frame["setup"] = frame.setup.mask((frame.chosen == 1) & some(frame, 0.3), frame.recipe)
    assert "on the chosen row alone" in load_log(frame).reading["setup"].reason


def prefer(frame, wanted):
    score = frame.wait + 1000 * wanted
    return frame.assign(chosen=score == score.groupby(frame.decision).transform("max"))


@pytest.mark.parametrize("share", [0.03, 0.15, 0.4])
@pytest.mark.parametrize("spelling", [(1, 0), (True, False), ("x", None)])
def test_a_hot_flag_that_always_wins_stays_and_is_reported(share, spelling):
    frame = fifo_log(300)
    hot = some(frame, share)
    log = load_log(prefer(frame, hot).assign(hot=np.where(hot, *spelling)))
    assert "hot" in log.schema.places
    assert any("100% of the decisions where hot differs" in note for note in log.reading.notes)


def test_a_deadline_that_few_lots_have_stays():
    frame = fifo_log(300)
    limited = some(frame, 0.1)
    log = load_log(prefer(frame, limited).assign(limit=frame.work.where(limited)))
    assert "limit" in log.schema.places


def test_a_leak_that_the_user_keeps_comes_with_a_warning():
    log = load_log(timed_log().assign(extra=LEAKS["duration or zero"]), keep="extra")
    assert "extra" in log.schema.places
    assert "looks like leakage" in log.reading.notes[0]


def outcome(frame, name):
    try:
        reading = load_log(frame).reading
    except Question as question:
        assert name in str(question) and "`keep=" in str(question) and "`ignore=" in str(question)
        return "asks"
    leaks = [role.name for role in reading.columns if role.reason.startswith("leakage")]
    assert leaks in ([], [name])
    return "left out" if leaks else "kept"


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("line", [{}, {"tools": 3, "batch": 3}, {"length": 6}], ids=str)
def test_an_honest_line_is_read_whole_with_no_question(rule, line):
    log = load_log(line_log(rule, **line)[HONEST])
    assert set(HONEST) - set(log.schema.places) <= {"decision", "chosen", "now", "lot", "tool"}


def noise(frame, scale):
    return np.random.default_rng(3).uniform(0, scale, len(frame))


JOINED_ON = {
    "final queue time": lambda f: f.final_wait,
    "final queue time in hours": lambda f: (f.final_wait / 60).round(2),
    "final queue time, with a delay": lambda f: f.final_wait + noise(f, 2),
    "final queue time, with gaps": lambda f: f.final_wait.where(some(f, 0.6)),
    "final queue time, with wrong joins": lambda f: f.final_wait.where(some(f, 0.9), noise(f, 900)),
    "time at the step": lambda f: f.final_wait + f.work,
    "start time": lambda f: later(f, (f.final_wait - f.wait).fillna(9999)),
    "start time in another zone": lambda f: later(f, 60 + (f.final_wait - f.wait).fillna(9999)),
    "end time": lambda f: later(f, (f.final_wait - f.wait + f.work).fillna(9999)),
    "recipe afterwards": lambda f: of_chosen(f, "recipe"),
    "recipe afterwards, with gaps": lambda f: of_chosen(f, "recipe").where(f.decision % 3 > 0),
    "priority of the chosen lot": lambda f: of_chosen(f, "priority"),
}


@pytest.mark.parametrize("leak", JOINED_ON)
@pytest.mark.parametrize("rule", ["random", "same recipe"])
def test_what_was_joined_on_afterwards_is_left_out_whatever_its_name(rule, leak):
    frame = line_log(rule)
    assert outcome(frame[HONEST].assign(current=JOINED_ON[leak](frame)), "current") == "left out"


IN_DOUBT = {
    "slack at the start": lambda f: (f.slack - (f.final_wait - f.wait) / 60).round(2),
    "setup afterwards, by another name": lambda f: "setup " + of_chosen(f, "recipe").str[1:] + "x",
    "reason for most others": lambda f: f.recipe.str.lower().where((f.chosen == 0) & some(f, 0.8)),
    "reason on the chosen row": lambda f: ("why " + f.recipe).where((f.chosen == 1) & some(f, 0.1)),
}


@pytest.mark.parametrize("column", IN_DOUBT)
def test_where_the_cells_cannot_tell_the_user_is_asked_and_settles_it(column):
    frame = line_log("random")
    frame = frame[HONEST].assign(extra=IN_DOUBT[column](frame))
    assert outcome(frame, "extra") == "asks"
    assert "extra" in load_log(frame, keep=["extra"]).schema.places
    assert "extra" not in load_log(frame, ignore=["extra"]).schema.places


def test_two_categories_that_agree_on_the_chosen_row_alone_ask():
    frame = fifo_log()
    other = frame.recipe.map({"oxide": "poly", "poly": "metal", "metal": "oxide"})
    assert outcome(frame.assign(run=frame.recipe.where(frame.chosen == 1, other)), "run") == "asks"


def test_start_times_without_a_clock_ask_but_arrivals_and_due_dates_do_not():
    frame = line_log("random")
    start = JOINED_ON["start time"](frame).where(frame.final_wait.notna())
    assert outcome(frame[HONEST].assign(t=start).drop(columns="now"), " t ") == "asks"
    for rule in ("fifo", "due date"):
        assert outcome(line_log(rule)[HONEST].drop(columns="now"), "arrived") == "kept"


def test_lots_that_come_with_their_class_show_that_it_is_no_reason():
    frame = line_log("hot", length=6)[HONEST]
    assert outcome(frame, "hot") == "kept"
    assert outcome(frame.drop(columns=["lot", "arrived", "due"]), "hot") == "asks"


def by_hand(frame, share):
    """A FIFO log in which some decisions take any lot, perhaps the usual one; and their rows."""
    manual = pd.Series(some(frame, share)).groupby(frame.decision).transform("first")
    return prefer(frame, manual * noise(frame, 1000)), manual


@pytest.mark.parametrize("spelling", [(1, 0), (True, False), ("x", None), ("Y", "N")])
def test_a_rare_flag_asks_until_two_flagged_lots_meet(spelling):
    frame, manual = by_hand(fifo_log(400), 0.06)
    flagged = manual & frame.chosen
    assert (flagged & (fifo_log(400).chosen == 1)).any()
    assert outcome(frame.assign(flag=np.where(flagged, *spelling)), "flag") == "asks"

    flagged[(manual & ~frame.chosen).idxmax()] = True
    assert outcome(frame.assign(flag=np.where(flagged, *spelling)), "flag") == "kept"


def test_a_rare_flag_that_sometimes_loses_needs_no_question():
    frame = fifo_log(2000)
    hot = some(frame, 0.008)
    frame = prefer(frame, hot & (frame.decision % 16 > 0))
    assert outcome(frame.assign(hot=hot * 1), "hot") == "kept"


def test_a_rare_flag_that_lots_come_with_needs_no_question():
    frame = line_log("hot", decisions=150, length=6)[HONEST]
    assert outcome(frame.assign(hot=(frame.hot != "") * 1), "hot") == "kept"


@pytest.mark.parametrize("spelling", [(1, 0), ("engineer", None)])
@pytest.mark.parametrize("on", ["every row", "the usual pick"])
@pytest.mark.parametrize(("share", "result"), [(0.05, "asks"), (0.3, "left out")])
def test_a_flag_for_overridden_decisions_is_never_kept(spelling, on, share, result):
    usual = fifo_log(400).chosen == 1
    frame, _ = by_hand(fifo_log(400), share)
    skipped = usual & ~frame.chosen
    flagged = skipped.groupby(frame.decision).transform("any") if on == "every row" else skipped
    assert outcome(frame.assign(flag=np.where(flagged, *spelling)), "flag") == result


@pytest.mark.parametrize("share", [0.01, 0.03])
def test_a_flag_for_lots_on_hold_stays(share):
    frame = fifo_log(400)
    held = some(frame, share)
    assert outcome(prefer(frame, ~held).assign(hold=held * 1), "hold") == "kept"


def test_a_tool_that_always_finds_its_recipe_asks_unless_its_changes_show_the_order():
    frame = fifo_log(low=30, high=60)
    frame["setup"] = np.array(["oxide", "poly", "metal"])[frame.decision**2 // 7 % 3]
    assert outcome(prefer(frame, frame.setup == frame.recipe), "setup") == "asks"
    assert outcome(line_log("same recipe", length=30)[HONEST], "setup") == "kept"


@pytest.mark.parametrize(
    ("file", "name", "result"),
    [
        ("queue-time", "queue_time_min", "left out"),
        ("current-recipe", "current_recipe", "left out"),
        ("hot-class", "hot_class", "kept"),
    ],
)
def test_known_faults(shared, file, name, result):
    frame = pd.read_csv(shared / "faults" / "logs" / f"{file}.csv.gz")
    assert outcome(frame.rename(columns={"event": "decision", "picked": "chosen"}), name) == result

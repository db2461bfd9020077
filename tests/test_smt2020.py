import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch.datasets.fab.smt2020 import read_smt2020
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.datasets.fab_files import load_fab
from fabdispatch.errors import InputError

TINY = Path(__file__).parent / "data" / "smt_tiny"
TABLES = sorted(file.name for file in TINY.glob("*.txt"))


@pytest.fixture(scope="module")
def tiny():
    return read_smt2020(TINY)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TINY, tmp_path / TINY.name)


def given_keys(parts):
    return [part.model_dump(exclude_defaults=True) for part in parts]


def rewrite(file, change):
    file.write_text(change(file.read_text(encoding="utf-8")), encoding="utf-8", newline="")


def put(file, line, column, value):
    """Set one cell, adding its column if need be."""
    rows = [text.split("\t") for text in file.read_text(encoding="utf-8").splitlines()]
    if column not in rows[0]:
        rows = [[*rows[0], column]] + [[*row, ""] for row in rows[1:]]
    rows[line - 1][rows[0].index(column)] = value
    rewrite(file, lambda _: "".join("\t".join(row) + "\n" for row in rows))


def day_first(text):
    return re.sub(r"(\d\d)/(\d\d)/", r"\2/\1/", text)


def test_steps_are_in_minutes_and_refer_to_positions(tiny):
    clean, oxidise, expose, inspect, dope, again = tiny.routes["long"]  # STEP 10, 20, ... 60.

    assert clean.time.values == (1.75, 2.25)  # 2 ± 0.25
    assert clean.mean_time(20) == 2 + 19 * 1.125
    assert (clean.queue_limit.to, clean.queue_limit.time) == (2, 90)
    assert oxidise.mean_time(20) == 240
    assert given_keys([oxidise.batch]) == [{"min_wafers": 40, "max_wafers": 80}]
    assert (expose.setup, expose.setup_time.mean, expose.interval) == ("mask_a", 6, 25)
    assert (inspect.sampling, inspect.rework.to, inspect.rework.probability) == (0.5, 3, 0.025)
    assert dope.mean_time(20) == 30
    assert (expose.same_tool_as, again.same_tool_as) == (None, 3)
    assert (clean.process, expose.process) == ("clean", "mask_a")


def test_families_become_tool_groups(tiny):
    oven, sink, stepper, doper, scope = tiny.groups.values()

    assert (oven.tools, oven.cascade, oven.load, oven.unload) == (2, 1, 2, 3)
    assert (sink.cascade, sink.unload, sink.ranking) == (2, 0.5, ("priority", "cr"))
    assert (stepper.wake, stepper.ranking, stepper.setups) == ("least_setup", ("setup", "edd"), ())
    assert doper.min_run == {"boron": 3, "arsenic": 2}  # No step uses argon.
    assert given_keys(doper.setups) == [
        {"to": "boron", "time": 20},
        {"to": "arsenic", "time": 30},
        {"from": "arsenic", "to": "boron", "time": 45},
    ]
    assert scope.location == "Lab"
    assert given_keys(tiny.transport) == [
        {"from": "Bay", "to": "Bay", "time": {"uniform": [2.5, 5.5]}},
        {"from": "Bay", "to": "Lab", "time": 11},
    ]


def test_calendars_reach_families_and_areas(tiny):
    oven, sink, stepper, doper, scope = tiny.groups.values()

    [heater] = oven.breakdowns
    assert (heater.uptime.mean, heater.repair.mean, heater.first.mean) == (5 * DAY, 90, 2 * DAY)
    assert (doper.breakdowns, sink.breakdowns) == ((heater,), ())
    assert given_keys(scope.breakdowns) == [{"uptime": {"exponential": [6000]}, "repair": 25}]
    assert given_keys(stepper.maintenance + sink.maintenance) == [
        {"duration": {"uniform": [150, 210]}, "every": 14 * DAY, "first": 10.5 * DAY},
        {"duration": 50, "every_wafers": 1500, "first_wafers": 1200},
    ]


def test_streams_single_lots_and_initial_lots_form_lot_types(tiny):
    assert (tiny.name, list(tiny.lot_types)) == (
        "smt_tiny",
        ["Logic", "RushLogic", "Sensor", "Probe"],
    )
    logic, rush, sensor, probe = tiny.lot_types.values()

    # Time zero is 4 March, 06:00.
    assert given_keys(logic.releases) == [
        {"every": 180, "count": 5000, "lots": 2, "lead_time": 2 * DAY}
    ]
    assert given_keys(logic.wip) == [{"step": 2, "due": DAY}, {"step": 6, "due": -120}]
    assert (rush.priority, rush.weight, rush.releases[0].at) == (25, 2.5, 750)
    assert given_keys(sensor.schedules + sensor.wip) == [
        {"at": [DAY] + [10 * DAY] * 3, "lead_time": [360] + [DAY] * 3},
        {"step": 2, "due": 60.5},
    ]
    assert (probe.route, probe.wafers, probe.releases) == ("short", 5, ())


def test_unrelated_lot_names_give_a_type_named_after_its_part(folder):
    put(folder / "order.txt", 4, "LOT", "X17")

    assert len(read_smt2020(folder).lot_types["sensor_prior10_12wafers"].schedules[0].at) == 4


def test_single_lots_of_any_size_form_one_type(folder):
    put(folder / "order.txt", 4, "LOT", "Sensor")  # The first of a series may have no serial.
    put(folder / "order.txt", 4, "PIECES", "3")
    put(folder / "order.txt", 4, "DUE", "")
    put(folder / "WIP.txt", 4, "PIECES", "7")

    sensor = read_smt2020(folder).lot_types["Sensor"]

    assert [len(schedule.at) for schedule in sensor.schedules] == [3, 1]
    assert sensor.supply() == {7: 1, 12: 3, 3: 1}


def test_an_order_with_no_period_and_no_count_is_a_single_lot(tiny, folder):
    put(folder / "order.txt", 4, "REPEAT", "0")
    put(folder / "order.txt", 4, "RPT#", "0")

    assert read_smt2020(folder) == tiny


def test_engineering_features_are_read(folder):
    put(folder / "tool.txt", 2, "BATCHCRITF", "crit_samepartfam|crit_samestepname")
    put(folder / "route_sensor.txt", 2, "WHEN", "always")
    put(folder / "setup.txt", 2, "SDIST", "uniform")
    put(folder / "setup.txt", 2, "STIME2", "5")

    fab = read_smt2020(folder)

    assert fab.routes["long"][1].batch.family == "chips step 20"
    assert fab.routes["short"][0].setup_when == "always"
    assert fab.groups["Doper"].setups[0].time.values == (15, 25)


def test_steps_run_from_top_to_bottom_whatever_their_numbers(tiny, folder):
    put(folder / "route_sensor.txt", 2, "STEP", "9")
    put(folder / "WIP.txt", 5, "CURSTEP", "9")

    assert read_smt2020(folder) == tiny


def test_a_tool_that_holds_one_lot_does_not_cascade(folder):
    put(folder / "tool.txt", 3, "STNCAP", "")

    assert read_smt2020(folder).routes["long"][0].mean_time(20) == 2 * 20


def test_a_tilde_marks_a_row_a_column_or_a_cell_as_a_comment(folder):
    put(folder / "order.txt", 3, "LOT", "~RushLogic")
    put(folder / "order.txt", 2, "~checked by", "Ada")
    put(folder / "route_logic.txt", 5, "StepPercent", "~50")

    fab = read_smt2020(folder)

    assert list(fab.lot_types) == ["Logic", "Sensor", "Probe"]
    assert fab.routes["long"][3].sampling == 1


MASTER = """SIM_START\t03/04/24 06:00:00
USE_CALENDARS(Y/N)\tY
COMMENT_CHARACTER\t~
STATION_FILES\tfile\tmy tools.txt
ORDER_FILES\tfile\torder.txt
~ The peak season:
\tfile\t~peak.txt
\tfile\tWIP.txt
OPERATOR_FILES\tnone
ACTIONLIST_FILES\tfile\t$ASI/lib/stdactl.txt
FAMREP_FILES\tfile\tstnfam.rdf\toutfile\tstnfam.rep
SEQ_ADDS_SETUP_DELAYS\tY
FROMTO_FILES\tfile\tfromto.txt
"""


@pytest.fixture
def autosched(tmp_path):
    """The tiny model, laid out as AutoSched keeps one."""
    folder = shutil.copytree(TINY, tmp_path / "Model" / "smt_tiny.asd")
    tools = (folder / "tool.txt").rename(folder / "my tools.txt")
    rewrite(tools, lambda text: re.sub(r";([\w;]+)(.*)", r"\2\n\t\t\t\1", text))
    rewrite(tools, lambda text: text.replace(";", "\n\t\t\t") + "\t\t\n" * 500)
    (folder / "options.def").write_text(MASTER)
    return folder


def test_a_model_opens_from_its_folder_the_one_above_or_a_zip_of_either(tiny, autosched, tmp_path):
    for file in autosched.iterdir():
        file.write_text(file.read_text(), encoding="utf-16")
    flat = shutil.make_archive(tmp_path / "smt_tiny", "zip", autosched)
    deep = shutil.make_archive(tmp_path / "download", "zip", tmp_path, "Model")

    assert [load_fab(s) for s in (autosched, autosched.parent, flat, deep)] == [tiny] * 4


def test_a_folder_of_several_models_asks_which(folder, autosched, tmp_path):
    with pytest.raises(InputError, match=r"several models.*smt_tiny\.asd"):
        load_fab(tmp_path)


def test_the_master_file_switches_things_off(autosched):
    off = MASTER.replace("\tY", "\tN").replace("file\tfromto.txt", "none")
    (autosched / "options.def").write_text(
        off.replace("\tfile\tWIP.txt\n", "").replace("06:", "05:")
    )

    fab = read_smt2020(autosched)

    assert fab.transport == fab.groups["Oven"].breakdowns == fab.lot_types["Logic"].wip == ()
    assert fab.groups["Sink"].interval_from == "setup"
    assert fab.lot_types["Logic"].releases[0].at == 60


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FILES\tnone", "FILES\tfile\tcrew.txt", "line 9: OPERATOR_FILES is not supported"),
        ("CHARACTER\t~", "CHARACTER\t#", "line 3: only ~ is supported"),
        ("03/04/24", "03/05/24", "order.txt, line 2, column START: .*from SIM_START on"),
        ("~peak", "peak", "line 7: name a file in the model's own folder"),
    ],
)
def test_what_the_master_file_asks_for_is_done_or_refused(autosched, old, new, message):
    (autosched / "options.def").write_text(MASTER.replace(old, new))

    with pytest.raises(InputError, match=message):
        read_smt2020(autosched)


@pytest.mark.parametrize(
    ("old", "new"),
    [("WIP.txt", "WIP.csv"), ("fromto.txt", "From_To.txt.txt"), ("route_logic.txt", "route_logic")],
)
def test_a_file_in_another_format_or_spelling_is_read(tiny, folder, old, new):
    (folder / old).rename(folder / new)

    assert read_smt2020(folder) == tiny


@pytest.mark.parametrize(
    ("old", "new"),
    [("WIP.txt", "WIP (1).txt"), ("fromto.txt", "formto.txt"), ("setup.txt", "setups.csv")],
)
def test_a_file_with_nearly_the_right_name_is_asked_about(folder, old, new):
    (folder / "options.def").unlink()
    (folder / old).rename(folder / new)

    with pytest.raises(InputError, match=re.escape(f"there is no {old}, but {new}")):
        read_smt2020(folder)


def test_a_second_order_file_that_nothing_lists_is_asked_about(folder):
    (folder / "options.def").unlink()
    shutil.copy(folder / "order.txt", folder / "E_order.txt")

    with pytest.raises(InputError, match=r"E_order\.txt may be an order file"):
        read_smt2020(folder)


UNTIDY = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "titles and blank rows": lambda text: "Export, v2\n\n" + text.replace("\n", "\n\t\t\n"),
    "short rows": lambda text: re.sub(r"\t+\n", "\n", text),
    "no last line break": lambda text: text.removesuffix("\n"),
    "padding": lambda text: text.replace("\t", " \t "),
    "commas": lambda text: text.replace("\t", ","),
    "quotes and semicolons": lambda text: re.sub(r"[^\t\n]+", r'"\g<0>"', text).replace("\t", ";"),
    "header case": lambda text: re.sub(r"^.*", lambda header: header[0].lower(), text),
    "keyword case": lambda text: re.sub(
        r"\b(min|hr|uniform|need|yes|down|stnfam|(per|rank|rule)_\w+)\b",
        lambda word: word[0].upper(),
        text,
    ),
    "decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text),
    "whole numbers with a point": lambda text: re.sub(r"(?<=\t)\d+(?=\t)", r"\g<0>.0", text),
    "iso dates": lambda text: re.sub(r"(\d\d)/(\d\d)/(\d\d) ", r"20\3-\1-\2T", text),
    "day first": day_first,
}


@pytest.mark.parametrize("habit", UNTIDY)
def test_untidy_files_give_the_same_model(tiny, folder, habit):
    for name in TABLES:
        rewrite(folder / name, UNTIDY[habit])

    assert read_smt2020(folder) == tiny


def test_utf16_and_other_file_names_give_the_same_model(tiny, folder):
    (folder / "tool.txt").rename(folder / "tool.txt.1l")
    for file in list(folder.iterdir()):
        file.write_text(file.read_text(), encoding="utf-16")
        file.rename(folder / file.name.upper())

    assert read_smt2020(folder) == tiny


def test_a_day_first_file_casts_doubt_on_unclear_dates_in_another(folder):
    put(folder / "WIP.txt", 5, "DUE", "03/12/24 06:00:00")
    rewrite(folder / "order.txt", day_first)

    with pytest.raises(InputError, match=r"WIP\.txt, line 2, column START: .*day or the month"):
        read_smt2020(folder)


@pytest.mark.parametrize(
    ("options", "initial"),
    [
        ("SEED\t1\nORDER_FILES\t~order.txt\n\tplan.txt\nREPORT\tout.txt\n", 2),
        ("order_files plan.txt ~ order.txt ~wip.txt\n", 0),
    ],
)
def test_options_choose_the_order_files(folder, options, initial):
    shutil.copy(folder / "order.txt", folder / "plan.txt")
    put(folder / "plan.txt", 2, "RPT#", "7")
    (folder / "options.def").write_text(options)

    logic = read_smt2020(folder).lot_types["Logic"]

    assert ([release.count for release in logic.releases], len(logic.wip)) == ([7], initial)


def test_files_that_nothing_refers_to_may_be_absent(folder):
    for name in ("options.def", "WIP.txt", "fromto.txt", "attach.txt", "pmcal.txt", "downcal.txt"):
        (folder / name).unlink()

    fab = read_smt2020(folder)

    assert fab.transport == fab.groups["Oven"].breakdowns == fab.lot_types["Logic"].wip == ()


@pytest.mark.parametrize("name", sorted(set(TABLES) - {"fromto.txt"}))
def test_a_missing_file_that_is_needed_is_named(folder, name):
    (folder / name).unlink()

    with pytest.raises(InputError, match=name):
        read_smt2020(folder)


@pytest.mark.parametrize(
    ("name", "line", "column", "value", "message"),
    [
        # Not modelled.
        ("route_logic.txt", 4, "WHEN", "never", "not supported; use need or always"),
        ("route_logic.txt", 4, "STIME2", "1", "constant takes one value"),
        ("tool.txt", 2, "BATCHCRITF", "crit_samesetup", "not supported"),
        ("route_logic.txt", 5, "RWKTYPE", "piece", "not supported; use lot"),
        ("route_logic.txt", 2, "PDIST", "weibull", "not supported"),
        ("setup.txt", 2, "SDIST", "normal", "not supported"),
        ("order.txt", 3, "HOTLOT", "yes", "not supported"),
        ("tool.txt", 2, "RULE", "rule_SSU", "not supported"),
        ("tool.txt", 2, "FWLRANK", "rank_HP;rank_X", "'rank_X' is not supported"),
        ("tool.txt", 2, "BATCHPER", "lot", "not supported"),
        ("attach.txt", 4, "FOADIST", "exponential", "not supported"),
        ("attach.txt", 5, "FOAUNITS", "day", "use pieces"),
        # Slips.
        ("part.txt", 2, "ROUTEFILE", "../smt_tiny/route_logic.txt", "model's own folder"),
        ("route_logic.txt", 3, "ROUTE", "lung", "did you mean 'long'"),
        ("route_logic.txt", 3, "STEP", "10", "also on line 2"),
        ("order.txt", 5, "PIECES", "0", "expected 1 to"),
        ("order.txt", 5, "START", "soon", "expected a date"),
        ("route_logic.txt", 2, "PTIME2", "3", "cannot exceed PTIME"),
        ("route_logic.txt", 2, "PTUNITS", "mni", "did you mean 'min'"),
        ("route_logic.txt", 2, "BATCHMN", "5", "only with PTPER per_batch"),
        ("route_logic.txt", 4, "FORSTEP", "50", "later step on the same STNFAM"),
        ("route_logic.txt", 5, "StepPercent", "150", "percentage"),
        ("route_logic.txt", 6, "SETUP", "borone", "did you mean 'boron'"),
        ("tool.txt", 3, "STNFAM", "Oven", "also on line 2"),
        ("tool.txt", 5, "STNGRP", "thermal", "spelled 'Thermal'"),
        ("attach.txt", 2, "RESNAME", "Termal", "did you mean 'Thermal'"),
        ("order.txt", 2, "DUE", "03/01/24", "not before START"),
        ("order.txt", 3, "LOT", "Logic", "another PART, PRIOR or PIECES"),
        ("WIP.txt", 2, "CURSTEP", "70", "ends it at step 60"),
        ("WIP.txt", 2, "CURSTEP", "", "empty"),
        ("WIP.txt", 3, "START", "03/05/24", "time zero"),
        # Found by the checks that all models share, and traced back.
        ("route_logic.txt", 3, "STNFAM", "Ovn", "did you mean 'Oven'"),
        ("route_logic.txt", 3, "BATCHMN", "100", "never fill"),
        ("route_logic.txt", 5, "RWKSTEP", "60", "earlier step"),
        ("route_logic.txt", 2, "STEP_CQT", "10", "later step"),
        ("tool.txt", 4, "STNQTY", "0", "greater than or equal to 1"),
        ("fromto.txt", 3, "TOLOC", "Lap", "did you mean 'Lab'"),
        ("downcal.txt", 3, "MTTF", "0", "at least"),
        ("order.txt", 3, "REPEAT", "0", "at least"),
        ("WIP.txt", 3, "DUE", "9999-01-01", ""),
    ],
)
def test_faults_are_placed_by_file_line_and_column(folder, name, line, column, value, message):
    put(folder / name, line, column, value)

    with pytest.raises(InputError, match=f"{name}, line {line}, column {column}: .*{message}"):
        read_smt2020(folder)


@pytest.mark.parametrize(
    ("name", "before"),
    [("route_logic.txt", "6\t3\tmin"), ("route_logic.txt", "long\t60"), ("tool.txt", "Oven")],
)
def test_a_cut_off_file_is_called_that(folder, name, before):
    rewrite(folder / name, lambda text: text[: text.index(before)])

    with pytest.raises(InputError, match=f"{name}.*cut off"):
        read_smt2020(folder)


NUMBERS = ["0", "-1", "1", "20", "1e308", "1,234", "9" * 5000, "13/13/13", "0001-01-01T00+05"]
WORDS = ["", '"', "%", "yes", "uniform", "per_batch", "Oven", "x" * 300]
CELLS = st.text(max_size=6) | st.sampled_from(NUMBERS + WORDS)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    name=st.sampled_from([*TABLES, "options.def"]),
    edits=st.lists(st.tuples(st.integers(0, 500), CELLS), min_size=1, max_size=3),
    length=st.none() | st.integers(0, 600),
)
def test_damaged_files_raise_nothing_but_input_errors(name, edits, length):
    pieces = re.split(r"([\t\n])", (TINY / name).read_text())
    for index, cell in edits:
        pieces[-1 - 2 * index % (len(pieces) + 1)] = cell
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(TINY, Path(scratch) / "fab")
        rewrite(folder / name, lambda _: "".join(pieces)[:length])
        with suppress(InputError):
            read_smt2020(folder)


@pytest.mark.parametrize(
    ("name", "steps", "machines", "initial", "last_rule"),
    [("HVLM", 583 + 343, 1043, 2255, "fifo"), ("LVHM", 4013, 913, 2156, "cr")],
)
def test_the_testbed_has_its_known_size(shared, name, steps, machines, initial, last_rule):
    fab = read_smt2020(shared / "fab" / f"SMT2020_{name}")

    groups = fab.groups.values()
    assert len(groups) == 106
    assert sum(group.tools for group in groups if group.location == "Fab") == machines
    assert sum(group.cascade == 2 for group in groups) == 45
    assert sum(group.wake == "least_setup" for group in groups) == 9
    assert [set(group.min_run.values()) for group in groups if group.min_run] == [{7}] * 3
    assert {group.ranking for group in groups} == {("priority", "setup", last_rule)}
    assert sum(map(len, fab.routes.values())) == steps
    assert sum(len(lots.wip) for lots in fab.lot_types.values()) == initial
    assert all(len(lots.releases) == 1 for lots in fab.lot_types.values())
    assert fab.transport[0].time.values == (5, 10)
    for route, days in (("r_3", 24.75), ("r_4", 14.54)):
        minutes = sum(step.mean_time(25) for step in fab.routes[route])
        assert minutes / DAY == pytest.approx(days, abs=0.005)


def test_the_authors_hvlm_is_the_copy_with_one_more_initial_lot(shared):
    theirs = load_fab(shared / "fab" / "authors" / "HVLM_Model")
    copy = load_fab(shared / "fab" / "SMT2020_HVLM")

    assert (theirs.routes, theirs.transport) == (copy.routes, copy.transport)
    assert theirs.groups == {
        name: group.model_copy(update={"interval_from": "setup"})
        for name, group in copy.groups.items()
    }
    assert list(theirs.lot_types) == list(copy.lot_types)
    assert sum(len(lots.wip) for lots in theirs.lot_types.values()) == 2256


def test_the_authors_engineering_lots_are_two_types(shared):
    fab = load_fab(shared / "fab" / "authors" / "HVLM_E_Model")

    regular, hot = fab.lot_types["E_Lot_3"], fab.lot_types["E_HotLot_3"]
    assert (len(fab.lot_types), sorted(regular.supply())) == (7, list(range(1, 11)))
    assert [len(lots.schedules[0].at) for lots in (regular, hot)] == [13_376, 3_344]
    assert sum(step.setup_when == "always" for step in fab.routes["r_E3"]) == 36
    families = [fab.routes[route][0].batch.family for route in ("r_3", "r_E3", "r_4")]
    assert families[0] == families[1] != families[2]


def test_the_testbeds_litho_tools_have_their_known_outages(shared):
    litho = read_smt2020(shared / "fab" / "SMT2020_HVLM").groups["Litho_BE_110"]

    [failure] = litho.breakdowns
    down = failure.repair.mean / (failure.repair.mean + failure.uptime.mean)
    maintained = sum(pm.duration.mean / pm.every for pm in litho.maintenance)
    assert (down, maintained) == pytest.approx((0.066, 0.070), abs=0.001)

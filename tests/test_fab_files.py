"""Reading fab models from TOML: good files, untidy files and bad ones."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from fab_builders import run
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch.datasets.fab.model import Part, expected_visits
from fabdispatch.datasets.fab.times import to_minutes
from fabdispatch.datasets.fab_files import BUILT_IN, load_fab
from fabdispatch.errors import InputError

V1 = Path(__file__).with_name("data") / "fab_v1.toml"
ENGINEERING = V1.with_name("fab_engineering.toml")
TEXT = V1.read_text(encoding="utf-8")


def keys_of(part):
    return {field.alias or name for name, field in part.model_fields.items()}.union(
        *map(keys_of, part.__subclasses__())
    )


def test_a_format_1_file_opens_and_runs():
    fab = load_fab(V1)

    # 1 + (4 + 19 * 1) + 0.5, then 90, then half of 1 + 12 + 0.5.
    assert fab.raw_process_time("regular") == 24.5 + 90 + 6.75
    assert (fab.name, fab.warmup) == ("Fab Süd", 2880)
    assert len(run(fab).floor.completions) == 10 * 2 + 2 + 1


def test_the_sample_files_and_the_reference_page_have_every_key():
    samples = TEXT + ENGINEERING.read_text(encoding="utf-8")
    page = (V1.parents[2] / "docs" / "fab-models.md").read_text(encoding="utf-8")

    assert {key for key in keys_of(Part) if not re.search(rf"\b{key}( =|\.)", samples)} == set()
    assert {key for key in keys_of(Part) if f"`{key}`" not in page} == set()


def test_a_file_a_dict_and_a_model_give_the_same_model():
    assert load_fab(V1) == load_fab(tomllib.loads(TEXT)) == load_fab(load_fab(str(V1)))


def test_a_model_with_a_schedule_runs_and_survives_json():
    fab = load_fab(ENGINEERING)

    assert len(run(fab).floor.completions) == 4
    assert load_fab(json.loads(fab.model_dump_json(exclude_none=True))) == load_fab(fab) == fab


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ('warmup = "14 d"', "warmup = 14", "warmup"),
        ('warmup = "14 d"', 'WARMUP = "336"', "warmup"),
        ("due_factor = 2.2", "lead_time = 5", "lot_types.analog.lead_time"),
        ('at = "1 d", every', 'lead_time = 96, at = "1 d", every', "releases[1].lead_time"),
        ('every = "2 d", lots = 20', "every = 2, lots = 20", "releases[1].every"),
        ('exponential = "4.8 h"', "exponential = 4.8", "releases[1].every"),
        ('exponential = "10 d"', "exponential = 10", "stepper.breakdowns[1].uptime"),
        ('exponential = "8 d"', "exponential = 192", "coater.breakdowns[1].uptime"),
        ('"14 d", duration = { uniform = ["8 h", "12 h"] }', "14, duration = 10", "[1].every"),
        ('every = "14 d"', 'first = 7, every = "14 d"', "furnace.maintenance[1].first"),
        ('batch_wait = "10 h"', "batch_wait = 4", "furnace.batch_wait"),
        ('"gate coat", lots = 10', '"gate coat", lots = 10, due = 3', "wip[2].due"),
    ],
)
def test_a_bare_number_that_is_implausible_as_minutes_needs_its_unit(tmp_path, old, new, place):
    text, path = BUILT_IN["default"].read_text(encoding="utf-8"), tmp_path / "fab.toml"
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    line = text[: text.index(old)].count("\n") + 1

    with pytest.raises(InputError, match=rf"line {line}, \S*{re.escape(place)}: a bare number"):
        load_fab(path)


@pytest.mark.parametrize(
    ("warmup", "step_time", "minutes"),
    [('"14 min"', 600, 14), ("14", '"5 s"', 14), ("0", 600, 0), ("480", 600, 480)],
)
def test_a_short_time_is_kept_if_it_has_a_unit_or_suits_the_fab(
    tmp_path, warmup, step_time, minutes
):
    (tmp_path / "fab.toml").write_text(
        f"warmup = {warmup}\ngroups.m = {{}}\nroutes.r = [{{ group = 'm', time = {step_time} }}]\n"
        "lot_types.a = { route = 'r', releases = [{ every = 700 }] }"
    )

    assert load_fab(load_fab(tmp_path / "fab.toml")).warmup == minutes


def test_a_changed_copy_of_a_model_is_checked_again():
    with pytest.raises(InputError, match="warmup: a time must be from 0"):
        load_fab(load_fab(V1).model_copy(update={"warmup": -1}))


def test_expected_visits_count_sampling_and_rework():
    # A pass ends in rework with chance 0.5 * 0.1, so there are 1 / 0.95 passes.
    assert expected_visits(load_fab(V1).routes["logic"]) == pytest.approx(
        [1 / 0.95, 1 / 0.95, 0.5 / 0.95]
    )


def test_minifab_lots_are_due_at_three_times_their_raw_process_time():
    lot = run("minifab").floor.completions[0]

    # 225 + 30 + 55 + 50 + 255 + 10 of processing, and 2 * (60 + 30 + 20) of handling.
    assert lot.due - lot.released == 3 * 845


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("30s", 0.5), (" 1,5 Hours ", 90), (".5 d", 720), ("2 weeks", 20_160)],
)
def test_times_are_read_with_their_units(text, minutes):
    assert to_minutes(text) == minutes


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n").encode(),
        re.sub(r"\b(?!metal)\w+ =|\[(groups|routes)", lambda m: m[0].upper(), TEXT).encode(),
        TEXT.replace('"fifo"', '" FIFO"').replace('"busy"', '"Busy"').encode(),
    ],
    ids=["bom", "utf-16", "cp1252", "crlf", "key case", "keyword case"],
)
def test_an_untidy_file_equals_the_clean_one(tmp_path, data):
    (tmp_path / "fab.toml").write_bytes(data)

    assert load_fab(tmp_path / "fab.toml") == load_fab(V1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('group = "furnace"', 'group = "furnce"', "unknown tool group 'furnce'; did you mean 'fur"),
        ("time = 12", "time = -12", "routes.logic[3].time: a time must be from 0"),
        ("time = 12", "time = nan", "a time must be from 0"),
        ("time = 12", "time = inf", "a time must be from 0"),
        ("time = 12", 'time = "12 m"', "use s, min, h, d or w"),
        ("time = 12", 'time = "1,200 s"', "decimals or thousands"),
        ("time = 12", "time = { uniform = [9, 3] }", "rising order"),
        ("time = 12", "time = { unifrom = [3, 9] }", "did you mean 'uniform'"),
        ("time = 12", "time = { lognormal = [1e-200, 1] }", "deviation"),
        ("{ time = 1.5 }", "{ time = -1.5 }", "transport[2].time"),
        ("[60, 20]", "[60]", "lognormal takes [mean, deviation]"),
        ("min_wafers = 40", "min_wafers = 70", "can never fill: min_wafers is above max_wafers"),
        ("= 40, max_wafers = 60", "= 10, max_wafers = 15", "does not fit; raise max_wafers"),
        ("tools = 2", "tols = 2", "did you mean 'tools'"),
        ("tools = 2", "tools = 0", "greater than or equal to 1"),
        ("tools = 2", "tools = 2.5", "valid integer"),
        ('["setup", "fifo"]', '["setup", "fifa"]', "did you mean 'fifo'"),
        ('wake = "least_setup"', 'wake = "least"', "'longest_idle' or 'least_setup'"),
        ("{ metal = 3 }", "{ metl = 3 }", "did you mean 'metal'"),
        ('to = "west"', 'to = "wset"', "did you mean 'west'"),
        ('to = "anneal"', 'to = "open"', "must end at a later step"),
        ("to = 1,", "to = 9,", "this route has steps 1 to 3"),
        ("to = 1,", "to = 1.5,", "routes.logic[3].rework.to: should be a valid string"),
        ("probability = 0.1", "probability = 10", "less than 1"),
        ('same_tool_as = "open"', "same_tool_as = 2", "an earlier step on tool group 'etch'"),
        ('first = "1 d", duration', "first_wafers = 5, duration", "'first' goes with 'every'"),
        ('every = "3 d"', "every = 20", "the tool would never work"),
        ('{ at = "1 d", lead', "{ every = 0, lead", "at least 0.01 minutes"),
        ('{ at = "1 d", lead', "{ count = 2, lead", "'count' needs 'every'"),
        ("due = -60", 'due = "-1 x"', "use s, min, h, d or w"),
        ("[lot_types.rush]\nroute", "[lot_types.rush]\n# route", "the key 'route' is missing"),
        ("[groups.furnace]", "[groups.int]\nlod = 1\n[groups.furnace]", "groups.int.lod: unknown"),
        ("format = 1", "format = 2", "needs a newer fabdispatch"),
        ("format = 1", "FORMAT = 2", "needs a newer fabdispatch"),
        ("time = 12", "time = 12 min", "Text needs quotes"),
    ],
)
def test_a_fault_is_reported_with_its_file_line_and_fix(tmp_path, old, new, message):
    assert TEXT.count(old) == 1
    path = tmp_path / "bad.toml"
    path.write_text(TEXT.replace(old, new), encoding="utf-8")
    line = TEXT[: TEXT.index(old)].count("\n") + 1 + ("lod" in new)

    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load_fab(path)

    assert re.match(rf"{re.escape(str(path))}\W.*line {line}\b", str(caught.value))


@pytest.mark.parametrize(
    ("limits", "reason"), [((55, 70), "no number of whole lots"), ((75, 75), "only 50 wafers")]
)
def test_a_batch_that_whole_lots_cannot_fill_needs_a_batch_wait(limits, reason):
    batch = dict(zip(["min_wafers", "max_wafers"], limits, strict=True))
    model = {
        "routes": {"r": [{"group": "m", "time": 1, "batch": batch}]},
        "lot_types": {"a": {"route": "r", "releases": [{"lots": 2}]}},
    }

    with pytest.raises(InputError, match=rf"routes\.r\[1\]\.batch: .*{reason}.*batch_wait"):
        load_fab(model | {"groups": {"m": {}}})
    assert len(run(model | {"groups": {"m": {"batch_wait": 5}}}).floor.completions) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the key 'groups' is missing"),
        (b"PK\3\4\0\0\0\1", "cannot be unpacked"),
        (b"warmup = " + b"9" * 5000, "not valid TOML"),
        (b"warmup = " + b"[" * 5000, "not valid TOML"),
        (None, "no such file"),
    ],
    ids=["empty", "binary", "long number", "deep", "missing"],
)
def test_what_is_no_model_at_all_is_refused(tmp_path, data, message):
    if data is not None:
        (tmp_path / "fab.toml").write_bytes(data)

    with pytest.raises(InputError, match=rf"fab\.toml: {message}"):
        load_fab(tmp_path / "fab.toml")


TOKENS = list(re.finditer(r'"[^"]*"|-?[\w.]+|\{[^{}]*\}|\[[^\[\]]*\]', TEXT))
ODD = ["", "0", "-1", "nan", "true", '""', "[]", "{}", "[[1]]", "2018-01-01", "1e99", "9" * 30]


@settings(max_examples=300)
@given(
    token=st.sampled_from(TOKENS),
    new=st.sampled_from(ODD) | st.sampled_from([token[0] for token in TOKENS]),
)
def test_a_damaged_file_runs_or_raises_input_error(tmp_path, token, new):
    path = tmp_path / "fab.toml"
    path.write_text(TEXT[: token.start()] + new + TEXT[token.end() :], encoding="utf-8")

    with suppress(InputError):
        assert run(path, until=720).floor.totals().cost >= 0

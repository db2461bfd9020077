"""A model knows its columns' units, and new files are converted to them or refused."""

import numpy as np
import pytest
from user_log_builders import column, fifo_log

from fabdispatch import InputError, load_log, predict
from fabdispatch.datasets.logs.user import apply_reading

FRAME = fifo_log(30)
MINUTES = FRAME.pop("work") * 12  # Whole minutes, and so exact in hours too.
WRITTEN = {
    "bare": MINUTES,
    "min": MINUTES.astype(str) + " min",
    "h": (MINUTES / 60).map("{:.3f} h".format),
    "h with a comma": (MINUTES / 60).map("{:.2f}h".format).str.replace(".", ","),
    "clock": MINUTES.map(lambda minutes: f"{minutes // 60:.0f}:{minutes % 60:02.0f}:00"),
    "typed": MINUTES * np.timedelta64(60, "s"),
    "kg": MINUTES.astype(str) + " kg",
}


def reread(name, trained, new):
    log = load_log(FRAME.assign(**{name: WRITTEN[trained]}))
    applied = apply_reading(FRAME.assign(**{name: WRITTEN[new]}), log.schema, log.reading)
    return column(applied.log, name)


@pytest.mark.parametrize("new", ["min", "h", "h with a comma", "clock", "typed"])
@pytest.mark.parametrize(("name", "trained"), [("work", "min"), ("Work (min)", "bare")])
def test_lengths_of_time_are_converted(name, trained, new):
    np.testing.assert_allclose(reread(name, trained, new), MINUTES, rtol=1e-6)


@pytest.mark.parametrize(
    ("trained", "new"), [("min", "bare"), ("bare", "h"), ("min", "kg"), ("kg", "bare")]
)
def test_what_cannot_be_converted_is_refused(trained, new):
    with pytest.raises(InputError, match=r"row 1, column work: expected a number with"):
        reread("work", trained, new)


def test_one_column_may_mix_units_but_not_leave_some_out():
    mixed = WRITTEN["min"].where(FRAME.index % 5 > 0, WRITTEN["h"])
    log = load_log(FRAME.assign(work=mixed))
    assert log.schema["work"].unit == log.reading["work"].unit == "min"
    np.testing.assert_allclose(column(log, "work"), MINUTES, rtol=1e-6)
    with pytest.raises(InputError, match=r"row 4, column work: '17' has no unit"):
        load_log(FRAME.assign(work=mixed.where(FRAME.index != 3, "17")))


def test_codes_that_end_in_a_letter_are_no_lengths_of_time():
    log = load_log(FRAME.assign(bay=np.array(["1", "2H", "3D"])[FRAME.index % 3]))
    assert log.schema["bay"].categories == ("1", "2H", "3D")


def test_a_reading_without_units_scores_as_it_did_when_it_was_stored():
    result = predict("tests/data/own_log_v1.safetensors", "tests/data/own_log_v1.csv")
    stored = [1.13785, 0.72199, 0.57669, 0.69711, 0.7496, 0.3059]  # From release 0.3.0.
    np.testing.assert_allclose(result.scores[:6], stored, atol=1e-4)
    assert any("work is read in min" in note for note in result.notes)

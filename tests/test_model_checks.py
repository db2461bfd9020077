"""A model is refused on columns unlike its training, and only where that makes it meaningless."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fabdispatch
from fabdispatch import Decision, InputError, load_model, predict, read_log, train
from fabdispatch.envs.fab.sim.engine import Simulation

REFUSED = "would be meaningless here"


def lots(decisions=300, seed=0, busy=1):
    """Priority 5 goes first, then recipe "etch", then the longest wait. `size` plays no part."""
    rng = np.random.default_rng(seed)
    decision = np.repeat(np.arange(decisions), rng.integers(2, 7, decisions))
    count = len(decision)
    frame = pd.DataFrame(
        {
            "decision": decision,
            "wip": rng.integers(40, 60, decisions)[decision] * busy,
            "priority": rng.choice([1, 5], count, p=[0.85, 0.15]),
            "recipe": rng.choice(["etch", "clean", "bake"], count),
            "wait": rng.exponential(5 * busy, count),
            "size": rng.integers(1, 3 + busy, count),
        }
    )
    merit = frame.wait + 100 * frame.priority + 8 * (frame.recipe == "etch")
    return frame.assign(chosen=merit == merit.groupby(decision).transform("max"))


NEW = lots(seed=1)


@pytest.fixture(scope="module", params=["format 3", "format 2"])
def model(request, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "checked.safetensors"
    if not path.exists():
        train(lots(2500), path, epochs=8)
    model = load_model(path)
    assert model.ranges["priority"].values == [1, 5]
    if request.param == "format 2":
        model.ranges = {}
    return model


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"priority": (NEW.priority == 5) * 1}, "priority is 0 and 1 here.*other codes"),
        ({"wait": NEW.wait * 60}, "wait is .* another unit"),
        ({"wait": NEW.wait / 24}, "wait is .* another unit"),
        ({"wait": NEW.wait + 273}, "wait is .* another unit"),
        ({"recipe": NEW.recipe + "-2"}, "none of the names in recipe"),
    ],
)
def test_other_codes_units_and_names_are_refused(model, change, finding):
    with pytest.raises(InputError, match=f"{REFUSED}: .*{finding}"):
        predict(model, NEW.assign(**change))


def test_honest_logs_pass_however_short(model):
    assert predict(model, NEW).cautions == ()
    for number in range(15):
        assert predict(model, NEW[NEW.decision == number]).cautions == ()


def test_a_busier_log_passes_with_a_caution_that_travels(model):
    result = predict(model, lots(seed=2, busy=6))
    (caution,) = result.to_json()["cautions"]
    assert "wip is 240 to 354 here" in caution and caution in str(result)


def test_a_recoded_column_that_sways_no_choice_is_only_a_caution(model):
    (caution, *_) = predict(model, NEW.assign(size=NEW["size"] + 3)).cautions
    assert "size is 4, 5 and 6 here" in caution and "sways few" in caution


def test_direct_calls_are_refused_too(model):
    log = fabdispatch.load_log(NEW.assign(wait=NEW.wait * 60))
    with pytest.raises(InputError, match=REFUSED):
        model.score(log)
    with pytest.raises(InputError, match=REFUSED):
        for decision in log:
            model(decision)


@pytest.fixture(scope="module")
def fab_model(expert_log):
    return train(expert_log, epochs=2).model


def met_in(fab, days):
    seen = []

    def noting(decision):
        seen.append(Decision(decision.schema, decision.status, decision.candidates))
        return fabdispatch.rules.fifo(decision)

    Simulation(fab, 0).run(days, noting)
    return seen


def test_an_overloaded_fab_is_no_other_time_scale(fab_model):
    fab = fabdispatch.load_fab().model_dump(exclude_none=True)
    for lot_type in fab["lot_types"].values():
        for release in lot_type["releases"]:
            release["lots"] *= 2
    (caution,) = fab_model.check(met_in(fab, 60)[-2000::10])
    assert "wip is" in caution


def test_a_fab_on_another_time_scale_or_with_other_names_is_refused(fab_model, expert_log):
    log = read_log(expert_log)
    assert fab_model.check(log) == []
    factors = [60 if column.unit == "h" else 1 for column in log.schema.candidates]
    with pytest.raises(InputError, match="another unit or scale"):
        fab_model.check(replace(log, candidates=log.candidates * np.float32(factors)))
    with pytest.raises(InputError, match=REFUSED):
        Simulation(fabdispatch.load_fab("minifab")).run(1, fab_model)

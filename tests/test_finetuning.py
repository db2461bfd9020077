import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from fab_builders import lots, shop, step
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import fabdispatch
from fabdispatch import InputError, finetune, finetune_jobshop
from fabdispatch.agents.finetuning import trainer
from fabdispatch.agents.finetuning.checkpoint import fingerprint
from fabdispatch.agents.finetuning.entropy import set_entropy
from fabdispatch.agents.finetuning.evolution import Evolution
from fabdispatch.agents.finetuning.fab import FabProblem
from fabdispatch.agents.finetuning.gradient import _sample
from fabdispatch.agents.finetuning.jobshop import JobShopProblem
from fabdispatch.agents.finetuning.multipliers import (
    first_multipliers,
    next_multipliers,
    penalised_cost,
)
from fabdispatch.agents.finetuning.variants import with_vector
from fabdispatch.datasets.fab_files import load_fab
from fabdispatch.datasets.versioning import read_arrays
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.evaluation.fab.replication import replicate
from fabdispatch.evaluation.seeds import MAX_SEED, finetuning_seeds

DATA = Path(__file__).parent / "data"
# One tool, 85% busy. Shortest first is optimal here (Smith's rule), and cuts waiting by half.
QUEUE = shop(
    short={"steps": [step(10)], "releases": [{"every": {"exponential": 25}}]},
    long={"steps": [step(90)], "releases": [{"every": {"exponential": 200}}]},
) | {"warmup": "1 d"}
ON_QUEUE = {"fab": QUEUE, "days": 4, "replications": 8, "shards": 2, "rival": "fifo", "workers": 1}
ON_SHOPS = {"jobshop": "6x6", "replications": 64, "shards": 2, "workers": 1}


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    """Imitations of poor rules."""
    folder = tmp_path_factory.mktemp("starts")
    fabdispatch.record(folder / "log", QUEUE, "fifo", 2000, workers=1)
    fabdispatch.train(folder / "log", folder / "fab", "pooled", epochs=2)
    where = {"candidates": "active", "features": "lookahead", "workers": 1}
    fabdispatch.record_jobshop(folder / "log", "6x6", "spt", 2000, **where)
    fabdispatch.train(folder / "log", folder / "jobshop", "pooled", epochs=2)
    return folder


def tune(starts, kind, method, out=None, **options):
    if kind == "fab":
        return finetune(starts / kind, out, method=method, **ON_QUEUE | options)
    return finetune_jobshop(starts / kind, out, method=method, **ON_SHOPS | options)


def test_a_single_queue_ends_near_the_optimal_rule(starts):
    result = tune(
        starts, "fab", "evolution", episodes=400, trade_off=True, rival=None
    )  # Long lots wait longer.
    policies = {"fifo": "fifo", "spt": "spt", "tuned": result.model}
    summary = fabdispatch.evaluate(QUEUE, policies, days=4, replications=8, workers=1).summary
    fifo, spt, tuned = (summary[name]["cost"]["mean"] for name in policies)
    assert result.improved and result.verdict == "trade-off"
    assert result.worse == ["95th-percentile cycle time of long"]
    assert tuned - spt < 0.15 * (fifo - spt)


def test_a_lower_cost_bought_by_starving_a_lot_type_is_not_kept(starts, tmp_path):
    result = tune(starts, "fab", "evolution", tmp_path / "out", episodes=300, replications=30)
    assert result.curve[-1]["cost"] < 0.8 * result.curve[0]["cost"]
    assert result.curve[-1]["worse"] == ["95th-percentile cycle time of long"]
    assert not result.improved and result.after == result.before
    assert "Nothing beat the starting model" in str(result)
    assert (tmp_path / "out").read_bytes() == (starts / "fab").read_bytes()


@pytest.mark.parametrize(("days", "moves"), [(1, False), (30, True)])
def test_a_window_too_short_for_a_lot_to_leave_cannot_favour_places_on_the_route(days, moves):
    model = fabdispatch.load_model("pretrained-fab")
    episode = Episode.of(Layout(fabdispatch.load_fab("default")), days, warmup=0)
    evolution = Evolution(FabProblem(2, 1, 0, 1, episode, None, ""), model)
    deviations = with_vector(model, evolution.deviations[1:]).weights
    for name in ("skip.weight", "kernel.linear.weight"):
        assert deviations[name][:, model.columns.index("near_end")].any() == moves
        assert deviations[name][:, model.columns.index("setup_length")].all()


def test_an_imitation_gains_the_look_ahead_columns_without_changing_a_choice(starts):
    start, episode = fabdispatch.load_model(starts / "fab"), Episode.of(Layout(load_fab(QUEUE)), 4)
    model = Evolution(FabProblem(2, 1, 0, 1, episode, None, ""), start).model
    before, after = replicate(episode, {"before": start, "after": model}, seed=0)
    assert "balance" in model.columns and "balance" not in start.columns
    assert after["cost"] == before["cost"]


@pytest.mark.parametrize(("method", "episodes"), [("gradient", 6000), ("ppo", 2000)])
def test_job_shop_training_overtakes_the_best_rule(starts, method, episodes, tmp_path):
    result = tune(starts, "jobshop", method, episodes=episodes, tensorboard=tmp_path)
    policies = {"mwr": "mwr", "tuned": result.model}
    summary = fabdispatch.evaluate_jobshop("6x6", policies, replications=100, workers=1).summary
    assert summary["tuned"]["versus"]["high"] < 0
    assert result.difference["mean"] == pytest.approx(result.after - result.before)
    curves = EventAccumulator(str(tmp_path)).Reload()
    logged = [event.value for event in curves.Scalars("validation/makespan")]
    assert logged == pytest.approx([point["cost"] for point in result.curve])
    assert ("train/value_loss" in curves.Tags()["scalars"]) == (method == "ppo")


def test_a_model_that_only_the_validation_seeds_favour_is_dropped(starts, monkeypatch):
    runs = JobShopProblem.runs

    def upside_down(self, model, use):
        sign = -1 if use == "report" else 1
        return [{"cost": sign * run["cost"]} for run in runs(self, model, use)]

    monkeypatch.setattr(JobShopProblem, "runs", upside_down)
    result = tune(starts, "jobshop", "gradient", episodes=2000)
    assert result.curve[-1]["cost"] < result.curve[0]["cost"] and not result.improved


@pytest.mark.parametrize(
    ("kind", "method", "episodes"),
    [
        ("fab", "evolution", 260),
        ("jobshop", "gradient", 2100),
        ("jobshop", "ppo", 1200),
    ],
)
def test_a_killed_run_resumes_to_the_same_model(
    starts, kind, method, episodes, tmp_path, monkeypatch
):
    monkeypatch.setattr(FabProblem, "harms", lambda *_: [])
    whole = tune(starts, kind, method, episodes=episodes)
    save, saved = trainer.save_checkpoint, []

    def save_and_die(*arguments):
        save(*arguments)
        saved.append(arguments[2].round)
        if len(saved) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "save_checkpoint", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        tune(starts, kind, method, tmp_path / "out", episodes=episodes)
    with pytest.raises(InputError, match="differs in: seed"):
        tune(starts, kind, method, tmp_path / "out", episodes=episodes, seed=1)
    resumed = tune(starts, kind, method, tmp_path / "out", episodes=episodes)
    assert saved == sorted(set(saved)) and len(saved) > 2
    assert whole.improved and resumed.curve == whole.curve
    assert fingerprint(fabdispatch.load_model(tmp_path / "out")) == fingerprint(whole.model)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(("kind", "method"), [("fab", "evolution"), ("jobshop", "gradient")])
def test_the_number_of_workers_changes_nothing(starts, kind, method):
    one, two = (tune(starts, kind, method, episodes=200, workers=n) for n in (1, 2))
    assert one.curve == two.curve and one.curve[0]["cost"] != one.curve[-1]["cost"]


def test_a_budget_in_minutes_ends_and_a_rule_can_be_the_start():
    result = finetune_jobshop("spt", minutes=0.02, **ON_SHOPS)
    assert result.model.name == "pooled" and result.model.candidates == "active"
    assert "an imitation of spt" in str(result)
    assert {"before", "after"} <= set(json.loads(json.dumps(result.to_json(), allow_nan=False)))


@pytest.mark.parametrize("method", ["gradient", "ppo"])
def test_shops_without_a_choice_leave_the_model_alone(starts, method):
    assert not tune(starts, "jobshop", method, jobshop="1x3", episodes=100).improved


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("fab", {"episodes": 5, "minutes": 1}, "not both"),
        ("fab", {"minutes": math.nan}, "minutes must be"),
        ("fab", {"replications": 1}, "replications"),
        ("fab", {"model": "vlcnn"}, "cannot become"),
        ("jobshop", {"jobshop": "500x50"}, "limit of 4,000"),
        ("jobshop", {"generator": "tailard"}, "did you mean"),
    ],
)
def test_bad_arguments_are_refused(starts, kind, options, message):
    with pytest.raises(InputError, match=message):
        tune(starts, kind, "ppo", **options)


def test_a_model_for_the_other_environment_or_a_lost_input_is_refused(starts, tmp_path):
    with pytest.raises(InputError, match="for job shops, not fabs"):
        finetune(starts / "jobshop")
    with pytest.raises(InputError, match="for fabs, not job shops"):
        finetune_jobshop(starts / "fab")
    with pytest.raises(InputError, match="also an input"):
        finetune(starts / "fab", starts / "fab")
    (tmp_path / "out.checkpoint").write_text("half")
    with pytest.raises(InputError, match="damaged"):
        tune(starts, "jobshop", "gradient", tmp_path / "out", episodes=10)


@given(st.integers(0, MAX_SEED), st.integers(0, 10**8))
def test_training_validation_report_and_test_seeds_never_meet(seed, first):
    seeds = [finetuning_seeds(seed, "training", first, 3)]
    seeds += [finetuning_seeds(seed, use, 0, 3) for use in ("validation", "report")]
    assert len(set(np.ravel(np.array(seeds, object)))) == 9
    assert min(map(min, seeds)) > MAX_SEED + 100_000


def test_sampling_follows_the_softmax_and_its_weights_undo_the_thinning():
    count, chances = 40_000, np.array([0.9, 0.07, 0.03])
    offsets = np.arange(count + 1) * 3
    logits = np.tile(np.log(chances), count)
    rows, weights, surprises = _sample(logits, offsets, np.arange(count), 7, 0)
    assert np.bincount(rows) / count == pytest.approx(chances, abs=0.005)
    assert np.count_nonzero(weights) < 0.5 * count
    assert np.bincount(rows, weights) / count == pytest.approx(chances, abs=0.015)
    assert np.average(surprises, weights=weights) == pytest.approx(0, abs=0.02)


def test_the_temperature_is_set_to_give_the_entropy_asked_for(starts):
    model, log = fabdispatch.load_model(starts / "jobshop"), fabdispatch.read_log(starts / "log")
    set_entropy(model, [log[k] for k in range(len(log))], 0.5)
    chances = model.probabilities(log)
    assert -(chances * np.log(chances + 1e-300)).sum() / len(log) == pytest.approx(0.5, abs=0.01)


def test_a_multiplier_rises_while_its_guard_is_worse_and_falls_once_it_is_better():
    def runs(violations, tail):
        return [
            {"queue_time_violations": violations, "lot_types": {"a": {"cycle_time_p95_days": tail}}}
        ] * 3

    baselines = [runs(20, 6.0), runs(5, 5.5)]
    first = first_multipliers(baselines, step_hours=1)
    assert first["limits"] == pytest.approx([0.95 * 5.5])
    later = next_multipliers(first, runs(10, 5.0), baselines)
    assert later["violation"] == 3 * first["violation"] and later["tails"] < first["tails"]


def test_the_penalised_cost_matches_hand_arithmetic():
    # Three lots wait 0, 1 and 2 hours. By 2.5 h they have stayed 1, 2 and 2.5 hours, which is
    # 4 hours past the limit of half an hour, at 4 each.
    simulation = fabdispatch.Simulation(shop(a=lots(step(60), at=[0, 0, 0])))
    simulation.run(2.5 / 24)
    multipliers = {"violation": 9.0, "tails": [4.0], "limits": [0.5 / 24]}
    assert penalised_cost(simulation, multipliers) == pytest.approx(3 + 16)


def test_a_format_2_model_still_gives_its_scores():
    model, log = fabdispatch.load_model(DATA / "adjusted_v2.safetensors"), DATA / "log_v1.parquet"
    stored = json.loads((DATA / "scores_v2.json").read_text())
    assert model.score(fabdispatch.read_log(log))[:40] == pytest.approx(stored, abs=1e-3)


def test_a_model_of_another_fab_is_refused_until_it_is_fine_tuned_there(tmp_path):
    start, where = DATA / "adjusted_v2.safetensors", {"days": 5, "replications": 6, "workers": 1}
    with pytest.raises(InputError, match="trained on another fab"):
        fabdispatch.evaluate("minifab", start, **where)
    finetune(start, tmp_path / "out", "minifab", episodes=10, trade_off=True, **where)
    assert fabdispatch.evaluate("minifab", tmp_path / "out", **where).runs[0]["completed"] > 0


def test_a_format_2_checkpoint_still_resumes(tmp_path):
    shutil.copy(DATA / "checkpoint_v2.safetensors", tmp_path / "out.checkpoint")
    options = {"days": 2, "episodes": 24, "replications": 2, "shards": 1, "workers": 1}
    result = finetune(DATA / "adjusted_v2.safetensors", tmp_path / "out", "minifab", **options)
    header = read_arrays(DATA / "checkpoint_v2.safetensors", "checkpoint", 2)[0]
    assert result.curve[:2] == header["standing"]["curve"] and result.episodes >= 24


def test_a_format_1_checkpoint_still_resumes(tmp_path):
    shutil.copy(DATA / "checkpoint_v1.safetensors", tmp_path / "out.checkpoint")
    options = {"days": 2, "episodes": 200, "replications": 2, "shards": 1, "workers": 1}
    result = finetune(DATA / "adjusted_v2.safetensors", tmp_path / "out", "minifab", **options)
    header = read_arrays(DATA / "checkpoint_v1.safetensors", "checkpoint", 1)[0]
    assert result.curve[:2] == header["standing"]["curve"] and result.episodes >= 200

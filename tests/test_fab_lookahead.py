import copy
import math
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from fab_builders import finishes, first_choice, lots, outcome, random_fab, shop, step
from hypothesis import given, settings
from hypothesis import strategies as st

import fabdispatch
from fabdispatch import InputError, Simulation, choose, generate_fab, rules
from fabdispatch.decision import feature_set_of
from fabdispatch.envs.fab.columns import ALL_CANDIDATES, ALL_STATUS, LOOKAHEAD
from fabdispatch.envs.fab.sim.rule_scorers import compiled_rule


def at_steps(*steps, wip, **keys):
    """A lot type whose lots start at these step numbers."""
    return {"steps": list(steps), "wip": [{"step": number} for number in wip], **keys}


def decisions(simulation, count):
    simulation.take_control()
    for _ in range(count):
        if not simulation.advance(1e5):
            return
        decision = simulation.decision("lookahead")
        yield decision
        simulation.start(choose(rules.balance, decision))


def test_balance_and_congestion_by_hand():
    # Three steps of an hour. Group m holds three lots for step 1 and one for step 3; x holds two.
    route = step(60), step(60, "x"), step(60)
    model = shop(a=at_steps(*route, wip=[1, 1, 1, 3, 2, 2]))
    decision = first_choice(model).decision("lookahead")

    # Six lots over three hours make two a step usual, so the surpluses are 1, 0 and -1. The horizon
    # is ten steps, which hold 20 lots. The candidate itself is no surplus.
    d = math.exp(-0.1)
    first, last = (1 - 1 + d**2) / 21, (d**2 - 1 - 1) / 21
    assert decision.step_time == 1
    assert decision.balance == pytest.approx([first] * 3 + [last])
    # Two hours wait at x, and four at m.
    ahead = (d * math.log(3) + d**2 * math.log(5)) / 10
    assert decision.congestion == pytest.approx([ahead] * 3 + [0])
    assert decision.step_excess.tolist() == [1, 1, 1, -1]
    assert decision.remaining_cycle_time.tolist() == [3, 3, 3, 1]
    assert decision.near_end == pytest.approx([d**3] * 3 + [d])


def test_setup_columns_by_hand():
    groups = {"m": {"setups": [{"time": 30}], "min_run": {"red": 4, "blue": 1}}}
    model = shop(groups, a=lots(step(60, setup="red"), at=[0] * 3), b=lots(step(60, setup="blue")))
    decision = first_choice(model).decision("lookahead")

    assert decision.setup_length.tolist() == [0.5] * 4
    assert decision.setup_lots == pytest.approx(np.log([3, 3, 3, 1]))
    assert decision.min_run_shortfall.tolist() == [0.25, 0.25, 0.25, 0]


def test_a_step_that_opens_a_queue_time_limit_knows_the_queue_at_its_end():
    opening = step(60, queue_limit={"to": 2, "time": 120}), step(60, "x")
    model = shop(a=at_steps(*opening, wip=[1, 2, 2, 2]), b=at_steps(step(60), wip=[1]))
    simulation = first_choice(model, groups=["m"])

    # Three hours wait at x, against a limit of two: 1.5, less a half.
    assert simulation.decision("lookahead").opening_risk.tolist() == [1, 0]


def test_a_lot_sees_the_batch_that_it_would_help_to_fill():
    furnace = step(60, "f", batch={"min_wafers": 100, "max_wafers": 100})
    model = shop(a=at_steps(step(60), furnace, wip=[1, 2, 2, 2]), b=at_steps(step(60), wip=[1]))
    decision = first_choice(model).decision("lookahead")

    assert decision.batch_waiting == pytest.approx([0.75 * math.exp(-1 / 2.5), 0])


def test_operation_due_dates_by_hand():
    # Each lot has twice its work as its lead time. After this step, 2 h and 1 h of work are left.
    a = lots(step(60), step(120, "x"), due_factor=2)
    b = lots(step(240), step(60, "x"), due_factor=2)
    decision = first_choice(shop(a=a, b=b)).decision("lookahead")

    assert decision.operation_slack.tolist() == [6 - 2 * 2, 10 - 2 * 1]
    assert choose(rules.odd, decision) == 0


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_unit_of_time_changes_no_column_without_one(seed):
    quick, slow = (Simulation(generate_fab(seed, tools=20, step_minutes=m), 0) for m in (2, 512))
    unitless = [name for name in LOOKAHEAD if (ALL_STATUS | ALL_CANDIDATES)[name] != "h"]

    pairs = list(zip(decisions(quick, 150), decisions(slow, 150), strict=False))

    assert len(pairs) > 20
    for one, other in pairs:
        assert all(one[name] == pytest.approx(other[name], abs=1e-4) for name in unitless)


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_columns_are_finite_and_extend_the_full_ones(rng):
    simulation = Simulation(random_fab(rng))
    for decision in decisions(simulation, 20):
        full = simulation.decision("full")
        assert np.isfinite(decision.candidates).all() and np.isfinite(decision.status).all()
        assert (decision.candidates[:, : full.candidates.shape[1]] == full.candidates).all()


def test_columns_know_nothing_of_the_draws_to_come():
    route = step({"exponential": 60}), step({"exponential": 60}, "x", sampling=0.5), step(60)
    groups = {"x": {"breakdowns": [{"uptime": {"exponential": 600}, "repair": 60}]}}
    model = shop(groups, a=at_steps(*route, wip=[1, 1, 3], due_factor=2))
    one, other = (next(decisions(Simulation(model, seed), 1)) for seed in (0, 1))

    assert (one.candidates == other.candidates).all() and (one.status == other.status).all()


@pytest.mark.parametrize("name", rules.FAB_RULES)
def test_a_rule_declares_the_look_ahead_columns_if_it_reads_any(name):
    rule = rules.FAB_RULES[name]
    reads = not LOOKAHEAD.isdisjoint(compiled_rule(rule).columns)

    schemas = Simulation("minifab").layout.schemas
    assert feature_set_of(rule, schemas, "full") == ("lookahead" if reads else "full")


@pytest.mark.parametrize(
    "policy",
    [
        partial(rules.fsvct, k=0.5),
        rules.Ranking([rules.priority, rules.setup, rules.mivs]),
        rules.ByGroup({"stepper": rules.balance, "etcher": rules.winq}, rules.cr),
        "pretrained",
    ],
)
def test_a_compiled_policy_chooses_as_it_does_when_called(policy):
    policy = fabdispatch.load_policy(policy)
    compiled, called = Simulation(seed=2), Simulation(seed=2)

    compiled.run(3, policy)
    called.run(3, lambda decision: policy(decision))

    assert outcome(compiled) == outcome(called)
    assert compiled.choices == 1 and called.choices > 1000


def test_a_copy_looks_ahead_as_its_original_does():
    simulation = Simulation(seed=4)
    simulation.run(2, rules.balance)
    twins = [copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation))]

    for each in (simulation, *twins):
        each.run(4, rules.balance)

    assert [outcome(twin) for twin in twins] == [outcome(simulation)] * 2


def test_a_policy_can_read_the_fab_until_its_choice_is_made():
    model = shop(a=at_steps(step(60), step(60, "x"), step(60), wip=[1, 1, 1, 3, 2, 2]))
    simulation = first_choice(model)
    decision = simulation.decision()

    assert decision.lots_at_steps["a"].tolist() == [3, 2, 1]
    assert decision.groups["x"] == (1, 1, 0, 2, 2.0)
    simulation.start(0)
    with pytest.raises(InputError, match="has moved on"):
        _ = decision.balance


@pytest.mark.parametrize(("limit", "ends"), [(0, [100, 200]), (5, [100, 200]), (15, [110, 110])])
def test_a_held_furnace_takes_the_lot_that_was_about_to_arrive(limit, ends):
    furnace = step(100, "f", batch={"min_wafers": 25, "max_wafers": 50, "family": "x"})
    simulation = Simulation(shop(a=lots(step(0, "e"), furnace), b=lots(step(10), furnace)))
    simulation.hold_for_arrivals(limit)

    assert [times[0] for times in finishes(simulation).values()] == ends


def test_a_held_tool_spares_a_setup():
    groups = {"m": {"setups": [{"time": 30}]}}
    red, blue = step(10, setup="red"), step(10, setup="blue")
    model = shop(
        groups, ["setup", "fifo"], a=lots(red), b=lots(blue, at=1), c=lots(step(45, "x"), red)
    )
    held = Simulation(model)
    held.hold_for_arrivals(20)

    # At 40 the tool is set for red, and c is five minutes away.
    assert finishes(model) == {"a": [40], "b": [80], "c": [120]}
    assert finishes(held) == {"a": [40], "b": [95], "c": [55]}


@settings(max_examples=15)
@given(st.integers(0, 2**62), st.sampled_from([0.6, 0.9]))
def test_a_generated_fab_is_valid_and_no_group_is_loaded_beyond_the_load_asked_for(seed, load):
    fab = fabdispatch.load_fab(generate_fab(seed, load=load))
    simulation = Simulation(fab)
    simulation.take_control()
    assert simulation.advance(1e7)
    simulation.decision("lookahead")

    assert fab == generate_fab(seed, load=load)
    assert 0.6 * load < simulation._lookahead.plan.groups["load"].max() < 1.02 * load


def test_an_environment_has_a_new_fab_at_each_reset():
    env = gym.make("FabDispatch-v0", fab="generated", features="lookahead").unwrapped
    names = []
    for options in (None, None, {"fab": "minifab"}, None):
        observation, _ = env.reset(seed=None if names else 5, options=options)
        names.append(env.episode.layout.fab.name)
        assert observation in env.observation_space
        assert env.schema["tool"].categories == tuple(env.episode.layout.tools)

    assert names[0] == "generated:5" and names[2] == "minifab" and len(set(names)) == 4


def test_a_feature_function_reads_what_a_policy_can():
    def features(d):
        return [d.groups["litho"].tools, *d.lots_at_steps["Pa"]], d.balance[:, None]

    env = gym.make("FabDispatch-v0", fab="minifab", days=1, features=features).unwrapped
    observation, _ = env.reset(seed=0)
    decision = env.decision
    assert observation["status"].tolist() == [1, *decision.lots_at_steps["Pa"]]
    assert observation["candidates"][: decision.size, 0].tolist() == decision.balance.tolist()
    with pytest.raises(InputError, match="did you mean 'balance'"):
        decision["balanse"]


def test_an_episode_without_a_choice_still_shows_the_fab():
    env = gym.make("FabDispatch-v0", fab="minifab", days=1e-6).unwrapped
    env.reset(seed=0)
    assert choose(lambda d: d.balance + d.groups["litho"].tools, env.decision) == 0


def test_a_torch_module_reads_what_any_policy_can():
    import torch

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.features = torch.nn.Linear(1, 1, bias=False)
            torch.nn.init.ones_(self.features.weight)

        def forward(self, d):
            return self.features(torch.as_tensor(d.balance)[:, None]) * d.groups["litho"].tools

    def cost(policy):
        once = {"days": 2, "replications": 1, "workers": 1}
        return fabdispatch.evaluate("minifab", policy, **once).runs[0]["cost"]

    declare = fabdispatch.made_for(features="lookahead")
    assert cost(Network()) == cost(declare(Network())) == cost(lambda d: d.balance)
    layer = torch.nn.Linear(len(ALL_CANDIDATES), 1)
    with pytest.raises(InputError, match=r"21 candidate columns.*made_for"):
        cost(layer)
    assert cost(declare(layer)) > 0

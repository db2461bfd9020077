"""A rule chooses alike whether it is compiled, called on a table or played through Gymnasium."""

import copy
import pickle

import pytest
from fab_builders import outcome, random_fab
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch.decision import choose, feature_set_of
from fabdispatch.envs.fab.env import FabDispatchEnv
from fabdispatch.envs.fab.sim.model_ranking import ModelRanking
from fabdispatch.rules import FAB_RULES

SCHEMAS = FabDispatchEnv().episode.layout.schemas
POLICIES = [*FAB_RULES, "model"]
LOOKING_AHEAD = {
    name for name, rule in FAB_RULES.items() if feature_set_of(rule, SCHEMAS, "full") != "full"
}


def assert_paths_agree(env, name):
    policy = FAB_RULES.get(name) or ModelRanking(env.episode.layout.fab)
    compiled, called = env.episode.begin(3), env.episode.begin(3)

    compiled.run(env.episode.end, policy, env.episode.control)
    called.run(env.episode.end, lambda decision: policy(decision), env.episode.control)
    env.reset(seed=3)
    while not env.step(choose(policy, env.decision))[3]:
        pass

    assert compiled.choices <= (name in LOOKING_AHEAD)  # Their first choice starts the columns.
    assert outcome(compiled) == outcome(called) == outcome(env.simulation)
    return called.choices


@pytest.mark.parametrize("name", POLICIES)
@settings(max_examples=25)
@given(rng=st.randoms(use_true_random=True))
def test_on_random_models(name, rng):
    control = rng.choice([None, None, ["g0"]])
    env = FabDispatchEnv(random_fab(rng), days=0.3, warmup=rng.choice([0, 0.01]), control=control)

    assert_paths_agree(env, name)


@pytest.mark.parametrize("name", POLICIES)
def test_on_the_default_fab(name):
    env = FabDispatchEnv("default", days=1, warmup=3, observation="ragged")

    assert assert_paths_agree(env, name) > 0


@pytest.fixture(scope="module", params=["HVLM", "LVHM"])
def testbed(request, shared):
    folder = shared / "fab" / f"SMT2020_{request.param}"
    return FabDispatchEnv(folder, days=0.05, warmup=0, observation="ragged")


@pytest.mark.parametrize("name", POLICIES)
def test_on_smt2020(testbed, name):
    assert assert_paths_agree(testbed, name) > 100


def test_smt2020_can_be_copied_mid_run(testbed):
    simulation = testbed.episode.begin(0)
    simulation.run(1)

    twins = [copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation))]

    for each in (simulation, *twins):
        each.run(1.2)
    assert [outcome(twin) for twin in twins] == [outcome(simulation)] * 2

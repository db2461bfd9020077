import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from test_jobshop_engine import SETS, instances

from fabdispatch import InputError, Instance, choose, generate, rules, solve, validate

ID = "JobShopDispatch-v0"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def finish(env, rng):
    """Random actions, masked or not."""
    rewards, terminated = [], False
    while not terminated:
        _, reward, terminated, truncated, _ = env.step(rng.integers(env.action_space.n))
        rewards.append(reward)
        assert not truncated
    return rewards


@pytest.mark.parametrize(
    "options", [{}, {"instance": "ta01"}, {"generator": "dmu", "candidates": "all"}]
)
def test_both_checkers_pass(options):
    from stable_baselines3.common.env_checker import check_env as sb3_check

    env = gym.make(ID, **options)
    check_env(env.unwrapped)
    sb3_check(env)
    assert env.action_space == gym.spaces.Discrete(15)


@given(
    instances(6, 5),
    st.sampled_from(SETS),
    st.sampled_from(["padded", "ragged"]),
    st.integers(0, 99),
)
def test_any_actions_end_in_a_valid_schedule_worth_their_rewards(
    instance, candidates, observation, seed
):
    env = gym.make(ID, instance=instance, candidates=candidates, observation=observation)
    env.reset(seed=seed)
    rewards = finish(env, np.random.default_rng(seed))
    validate(env.unwrapped.schedule)
    assert sum(rewards) == -env.unwrapped.schedule.makespan and max(rewards) <= 0
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@settings(max_examples=60)
@given(
    st.one_of(
        st.lists(instances(5, 4), min_size=1, max_size=3).map(lambda some: {"instance": some}),
        st.just({"jobs": 4, "machines": 3}),
    ),
    st.sampled_from(SETS),
    st.sampled_from(AutoresetMode),
)
def test_the_vector_environment_matches_single_ones(options, candidates, mode):
    native = gym.make_vec(ID, 3, candidates=candidates, autoreset_mode=mode, **options)
    singles = gym.make_vec(
        ID, 3, "sync", {"autoreset_mode": mode}, candidates=candidates, **options
    )
    assert native.autoreset_mode == native.metadata["autoreset_mode"] == mode
    assert type(native).__name__ == "JobShopVectorEnv"
    assert data_equivalence(native.reset(seed=7), singles.reset(seed=7), exact=True)
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=(30, 3)):
        observation, _, ended, *_ = step = native.step(actions)
        assert data_equivalence(step, singles.step(actions), exact=True)
        assert observation["mask"][:, 0].all()
        for envs in (native, singles):
            assert np.array_equal(envs.call("action_masks"), observation["mask"])
        if mode is AutoresetMode.DISABLED and ended.any():
            resets = (envs.reset(options={"reset_mask": ended}) for envs in (native, singles))
            assert data_equivalence(*resets, exact=True)


@pytest.mark.parametrize("features", ["basic", "lookahead"])
def test_a_policy_can_read_each_episode_of_the_vector_environment(features):
    envs = gym.make_vec(ID, 3, jobs=4, machines=3, features=features, autoreset_mode="SameStep")
    observation, _ = envs.reset(seed=5)
    first = envs.get_attr("instance")

    finished = {}
    while len(finished) < 3:
        decisions = envs.get_attr("decision")
        assert np.array_equal([d.status for d in decisions], observation["status"])
        observation, _, ended, _, _ = envs.step([choose(rules.random, d) for d in decisions])
        finished = {k: envs.get_attr("last_schedule")[k] for k in np.flatnonzero(ended)} | finished

    for k, instance in enumerate(first):
        expected = solve(instance, "random", candidates="active", seed=5 + k)
        assert finished[k].starts == expected.starts


def test_attributes_of_the_vector_environment_are_set_for_each_episode():
    envs = gym.make_vec(ID, 2, jobs=3, machines=2, autoreset_mode="Disabled")
    envs.set_attr("np_random", [np.random.default_rng(1), np.random.default_rng(1)])
    envs.reset()

    assert len(set(envs.get_attr("instance"))) == 1
    with pytest.raises(AttributeError):
        envs.set_attr("candidates", "all")
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        for _ in range(7):
            envs.step([0, 0])


def test_each_reset_draws_from_a_suite_unless_told_which():
    env, seen = gym.make(ID, instance="taillard").unwrapped, set()
    for seed in range(10):
        env.reset(seed=seed)
        seen.add(env.instance.name)
    assert len(seen) > 5 and env.action_space.n == 100

    observation, _ = env.reset(options={"instance": "ta01"})

    assert observation in env.observation_space
    assert sum(finish(env, np.random.default_rng(0))) == -env.last_schedule.makespan
    assert env.last_schedule.instance.name == "ta01"


def test_a_reset_takes_listed_names_and_longer_routes():
    mine = Instance.from_jobs([[(0, 1)], [(0, 2)]], name="mine")
    longer = generate("taillard", 2, 9, 0)
    envs = gym.make_vec(ID, 2, instance=[mine])

    envs.reset(options={"instance": [longer, "mine"]})

    assert envs.get_attr("instance") == (longer, mine)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_what_cannot_be_honoured_is_refused(make):
    env = make(ID, jobs=3, machines=3)
    with pytest.raises(InputError, match="did you mean 'instance'"):
        env.reset(options={"instances": "ta01"})
    with pytest.raises(InputError, match="ta01 has 15 jobs, but observations have rows for 3"):
        env.reset(options={"instance": "ta01"})
    with pytest.raises(InputError, match="not both"):
        make(ID, instance="ta01", generator="dmu")
    with pytest.raises(InputError, match="at least one"):
        make(ID, instance=[])


def test_the_vector_environment_warns_once_of_masked_actions():
    envs = gym.make_vec(ID, 2, instance="ta01")
    envs.reset()

    with pytest.warns(UserWarning, match="masked action") as warned:
        envs.step([0, 14])
        envs.step([14, 14])

    assert len(warned) == 1


def test_a_shop_without_a_choice_takes_one_step():
    env = gym.make(ID, instance=Instance.from_jobs([[(0, 2), (1, 3)]]))
    assert env.reset()[0]["mask"].tolist() == [1]
    assert env.step(0)[1:4] == (-5, True, False)


def test_a_masked_action_takes_row_0_unless_strict():
    lenient, plain, strict = (gym.make(ID, instance="ta01", strict=s) for s in (False, False, True))
    for env in (lenient, plain, strict):
        env.reset(seed=0)
    with pytest.raises(InputError, match="not legal"):
        strict.step(14)
    masked, expected = lenient.step(14), plain.step(0)
    assert data_equivalence(masked[:4], expected[:4]) and masked[4]["masked_actions"] == 1
    assert data_equivalence(strict.step(0), expected)

    many = gym.make_vec(ID, 2, instance="ta01", strict=True)
    many.reset()
    with pytest.raises(InputError, match="episode 1"):
        many.step([1, 14])
    assert np.array_equal(many.step([0, 0])[0]["candidates"][0], expected[0]["candidates"])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_has_the_same_future_and_observations_stay_as_they_were(duplicate):
    env = gym.make(ID, jobs=6, machines=5)
    env.reset(seed=1)
    seen = env.step(1)[0]
    kept, twin = copy.deepcopy(seen), duplicate(env)
    assert finish(twin, np.random.default_rng(0)) == finish(env, np.random.default_rng(0))
    assert data_equivalence(twin.reset(), env.reset()) and data_equivalence(seen, kept, exact=True)


def test_each_reset_brings_a_new_instance():
    env, seen = gym.make(ID, jobs=5, machines=4), []
    for seed in (3, None, 3):
        env.reset(seed=seed)
        seen.append(env.unwrapped.schedule.instance)
    assert seen[0] == seen[2] != seen[1]


def test_own_features_reward_and_a_picture():
    env = gym.make(
        ID,
        instance="ta01",
        features=lambda d: ([d.progress], d.process_time[:, None]),
        reward=lambda before, after: after.operations - before.operations,
        render_mode="rgb_array",
    )
    assert env.reset()[0]["candidates"].shape == (15, 1)
    before = env.render()
    assert sum(finish(env, np.random.default_rng(0))) == 225
    assert before.shape == env.render().shape and (before != env.render()).any()
    with pytest.raises(InputError, match="vectorization_mode='sync'"):
        gym.make_vec(ID, 2, reward=print)


def test_the_sb3_adapter_matches_sb3s_own_and_trains():
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    from fabdispatch import JobShopVecEnv

    ours = JobShopVecEnv(2, jobs=4, machines=3)
    theirs = DummyVecEnv([lambda: gym.make(ID, jobs=4, machines=3)] * 2)
    ours.seed(4), theirs.seed(4)
    assert data_equivalence(dict(ours.reset()), dict(theirs.reset()))
    episodes = 0
    for actions in np.random.default_rng(0).integers(4, size=(30, 2)):
        mine, expected = ours.step(actions), theirs.step(actions)
        assert data_equivalence((dict(mine[0]), *mine[1:3]), (dict(expected[0]), *expected[1:3]))
        assert np.array_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        for info in filter(None, mine[3]):
            episodes += 1
            assert info["episode"]["r"] == -info["schedule"].makespan
    assert episodes >= 6
    agent = MaskablePPO("MultiInputPolicy", ours, n_steps=32, n_epochs=1).learn(64)
    assert agent.ep_info_buffer

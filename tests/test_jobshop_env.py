import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from test_jobshop_engine import SETS, instances

from fabdispatch import InputError, Instance, validate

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


@given(
    st.one_of(instances(5, 4).map(lambda i: {"instance": i}), st.just({"jobs": 4, "machines": 3})),
    st.sampled_from(SETS),
)
def test_the_vector_environment_matches_single_ones(options, candidates):
    native = gym.make_vec(ID, 3, candidates=candidates, **options)
    singles = gym.make_vec(ID, 3, "sync", candidates=candidates, **options)
    assert type(native).__name__ == "JobShopVectorEnv"
    assert data_equivalence(native.reset(seed=7), singles.reset(seed=7), exact=True)
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=(30, 3)):
        assert data_equivalence(native.step(actions), singles.step(actions), exact=True)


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

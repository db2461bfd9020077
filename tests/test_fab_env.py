"""`FabDispatch-v0`: what its options, actions, rewards and episode ends mean."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from fab_builders import lots, shop, step
from gymnasium.utils.env_checker import data_equivalence
from PIL import ImageColor

from fabdispatch.decision import choose
from fabdispatch.envs.fab.render import COLOURS, LOT_COLOURS
from fabdispatch.errors import InputError
from fabdispatch.evaluation.fab.replication import replicate
from fabdispatch.rules import FAB_RULES

# Four lots at one tool, taking 4, 1, 3 and 2 hours.
FOUR = shop(ranking="spt", **{f"t{hours}": lots(step(60 * hours)) for hours in (4, 1, 3, 2)})


def make(fab=FOUR, days=1, **options):
    return gym.make("fabdispatch:FabDispatch-v0", fab=fab, days=days, **options).unwrapped


def column(env, observation, name):
    table = observation["candidates"][: int(env.action_masks().sum())]
    return table[:, env.schema.places[name][1]].tolist()


def play(env, policy=FAB_RULES["random"]):
    steps = [env.step(choose(policy, env.decision))]
    while not steps[-1][3]:
        steps.append(env.step(choose(policy, env.decision)))
    return steps


def test_a_step_is_a_real_choice_and_its_reward_is_the_cost_until_the_next():
    env = make()
    observation, _ = env.reset(seed=0)
    assert column(env, observation, "process_time") == [4, 1, 3, 2]
    assert observation["mask"].tolist() == [1] * 4 + [0] * 96
    assert not observation["candidates"][4:].any()

    steps = play(env, FAB_RULES["spt"])

    # Three lots wait 1 h, two wait 2 h, one waits 3 h and then needs no choice. Four releases.
    assert [reward for _, reward, *_ in steps] == pytest.approx([-3 / 4, -4 / 4, -3 / 4])
    assert [result[2:4] for result in steps] == [(False, False), (False, False), (False, True)]
    assert [lot.completed for lot in env.simulation.floor.completions] == [60, 180, 360, 600]


@pytest.mark.parametrize(
    ("fab", "control"), [("minifab", None), ("minifab", ["litho"]), ("default", None)]
)
def test_rewards_add_up_to_minus_the_evaluators_cost(fab, control):
    env = make(fab, days=3, warmup=4, control=control, observation="ragged")
    env.reset(seed=7)

    steps = play(env, FAB_RULES["edd"])

    [result] = replicate(env.episode, {"edd": FAB_RULES["edd"]}, seed=7)
    assert result["cost"] > 0
    assert sum(reward for _, reward, *_ in steps) == pytest.approx(-result["cost"])
    assert steps[-1][4]["cost"] == pytest.approx(result["cost"])


def test_cost_before_the_first_choice_goes_to_the_first_step():
    env = make(shop(a=lots(step(120), at=[0, 60, 60])))
    env.reset(seed=0)

    assert env.step(0)[1] == pytest.approx(-(1 + 3) / 3)  # The two wait from hour 1 to 2 and 4.


def test_an_episode_with_no_choice_takes_one_step():
    env = make(shop(a=lots(step(120), at=[0, 60])))
    observation, _ = env.reset(seed=0)
    assert observation["mask"].sum() == 1

    with np.errstate(all="raise"):
        [(_, reward, terminated, truncated, _)] = play(env, FAB_RULES["atcs"])

    assert (reward, terminated, truncated) == (pytest.approx(-1 / 2), False, True)


@pytest.mark.parametrize("options", [{}, {"observation": "ragged"}, {"max_candidates": 2}])
def test_the_last_observation_is_the_next_choice_and_nothing_beyond_the_horizon_counts(options):
    env, longer = make(days=2 / 24, **options), make(**options)
    for each in (env, longer):
        each.reset(seed=0)

    *_, (observation, reward, _, truncated, info) = play(env, FAB_RULES["spt"])

    # The 2 h lot runs from hour 1 to 3, when the next choice comes. Two lots wait until hour 2.
    assert data_equivalence(observation, play(longer, FAB_RULES["spt"])[1][0], exact=True)
    assert column(env, observation, "process_time") == [4, 3]
    assert (truncated, reward, info["cost"]) == (True, pytest.approx(-2 / 4), pytest.approx(5 / 4))
    assert [lot.completed for lot in env.simulation.floor.completions] == [60]


def test_a_fab_with_no_further_choice_ends_on_one_row_and_its_wip():
    env = make(days=4 / 24)
    env.reset(seed=0)

    observation = play(env, FAB_RULES["spt"])[-1][0]

    assert observation["mask"].sum() == 1
    assert observation["status"][env.schema.places["wip"][1]] == 2  # The 3 h and 4 h lots.


def test_a_fab_that_cannot_be_copied_ends_on_its_last_choice():
    env = make(days=2 / 24)
    env.reset(seed=0)
    env.simulation.clock.timeout(1000)

    observation = play(env, FAB_RULES["spt"])[-1][0]

    assert column(env, observation, "process_time") == [4, 3, 2]


def test_an_unknown_reset_option_is_refused():
    with pytest.raises(InputError, match="unknown reset option 'day'"):
        make().reset(options={"day": 3})


def test_a_step_before_the_start_or_after_the_end_raises():
    env = make()
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    play(env)

    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    with pytest.raises(gym.error.ResetNeeded):
        env.decision  # noqa: B018


def test_a_masked_action_takes_row_zero_and_is_counted():
    env = make()
    env.reset(seed=0)

    with pytest.warns(UserWarning, match="masked action") as warned:
        observation, *_, info = env.step(99)
        env.step(99)

    assert len(warned) == 1
    assert observation["candidates"][:3, env.schema.places["process_time"][1]].tolist() == [1, 3, 2]
    assert info["masked_actions"] == 1
    assert env.step(1)[4]["masked_actions"] == 2
    assert env.reset(seed=0)[1]["masked_actions"] == 0


@pytest.mark.parametrize(("strict", "action"), [(True, 4), (False, -1), (False, 100)])
def test_a_refused_action_leaves_the_state_alone(strict, action):
    env, untouched = make(strict=strict), make()
    env.reset(seed=0)
    untouched.reset(seed=0)

    with pytest.raises(InputError, match="choose a row from 0 to 3"):
        env.step(action)

    assert data_equivalence(env.step(1), untouched.step(1), exact=True)


def test_beyond_max_candidates_the_best_are_shown_in_arrival_order():
    env = make(max_candidates=3)
    observation, info = env.reset(seed=0)
    assert column(env, observation, "process_time") == [1, 3, 2]
    assert (env.decision.size, env.decision.queue_length, info["hidden"]) == (3, 4, 1)

    observation, *_, info = env.step(1)

    assert column(env, observation, "process_time") == [4, 1, 2]
    assert info["hidden"] == 0


def test_ragged_observations_have_exactly_the_candidates():
    env = make(observation="ragged", max_candidates=2)

    observation, _ = env.reset(seed=0)

    assert observation in env.observation_space
    assert (len(observation["candidates"]), env.action_space.n) == (4, 4)
    assert column(env, env.step(3)[0], "process_time") == [4, 1, 3]


@pytest.mark.parametrize("options", [{}, {"observation": "ragged"}, {"max_candidates": 2}])
def test_allow_wait_adds_a_row_that_idles_until_the_next_arrival(options):
    model = shop(ranking="spt", long=lots(step(100)), short=lots(step(5), at=10))
    env = make(model, allow_wait=True, **options)
    observation, _ = env.reset(seed=0)
    assert column(env, observation, "wait") == [0, 1]

    env.step(1)
    play(env, FAB_RULES["spt"])

    assert [lot.completed for lot in env.simulation.floor.completions] == [15, 115]


def test_control_leaves_other_groups_to_the_models_ranking():
    model = shop(
        ranking="spt", a=lots(step(9), step(1, "n"), at=[0, 0]), b=lots(step(2), step(50, "n"))
    )
    env = make(model, control=["n"])

    env.reset(seed=0)

    # m runs b first, unasked, so b holds n 2-52.
    assert env.decision.matches("tool_group", "n")
    assert env.simulation.floor.now == 52


def test_paper_features_are_table_one():
    paper, full = make("minifab", features="paper"), make("minifab")

    short, whole = paper.reset(seed=1)[0], full.reset(seed=1)[0]

    assert list(paper.schema.places) == [
        *("tool", "current_process", "queue_length"),
        *("next_process", "waiting_time", "total_process_time", "completeness", "location"),
    ]
    assert np.array_equal(short["status"], whole["status"][:3])
    assert np.array_equal(short["candidates"], whole["candidates"][:, :5])


def test_own_reward_and_feature_functions():
    env = make(
        features=lambda d: ([d.wip], np.stack([d.process_time, 1 / d.process_time], axis=1)),
        reward=lambda before, after: after.completed - before.completed,
    )

    observation, _ = env.reset(seed=0)

    assert observation in env.observation_space
    assert observation["status"].tolist() == [4]
    assert observation["candidates"][:2].tolist() == [[4, 0.25], [1, 1]]
    steps = play(env, FAB_RULES["spt"])
    assert [reward for _, reward, *_ in steps] == [1, 1, 2]
    assert steps[-1][4]["cost"] == pytest.approx(10 / 4)


def test_a_feature_function_must_give_a_row_for_each_candidate():
    env = make(features=lambda d: ([d.wip], [[d.process_time.mean()]]))

    with pytest.raises(InputError, match=r"table of shape \(4, 1\).*\(1, 1\)"):
        env.reset(seed=0)


@pytest.mark.parametrize("options", [{}, {"observation": "ragged"}, {"allow_wait": True}])
def test_observations_are_not_changed_by_later_steps(options):
    env = make("minifab", **options)
    observation, _ = env.reset(seed=0)
    kept = copy.deepcopy(observation)

    play(env)

    assert data_equivalence(observation, kept, exact=True)


def test_a_copy_made_mid_episode_has_the_same_future():
    env = gym.make("fabdispatch:FabDispatch-v0", fab="minifab", days=3)
    env.reset(seed=0)
    env.step(1)

    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]

    *futures, expected = ([*play(each.unwrapped), each.reset()] for each in (*twins, env))
    assert all(data_equivalence(tuple(future), tuple(expected), exact=True) for future in futures)


def test_the_picture_shows_tools_and_queues():
    env = make(render_mode="rgb_array")
    env.reset(seed=0)

    def pixels(colour):
        return (env.render() == ImageColor.getrgb(colour)).all(axis=2).sum()

    four_waiting, none_down = pixels(LOT_COLOURS["lot"]), pixels(COLOURS["down"])
    env.simulation.schedule_outage("m#1", "2 d", delay=1)
    env.step(0)

    assert env.render().dtype == np.uint8
    assert pixels(LOT_COLOURS["lot"]) < four_waiting
    assert pixels(COLOURS["down"]) > none_down


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "papr"}, "did you mean 'paper'"),
        ({"features": ["slack"]}, "feature set"),
        ({"observation": "raged"}, "did you mean 'ragged'"),
        ({"control": ["mm"]}, "did you mean 'm'"),
        ({"days": 0}, "days must be above zero"),
        ({"days": float("inf")}, "days must be between"),
        ({"warmup": -1}, "warmup must be between"),
        ({"max_candidates": 1}, "max_candidates must be between"),
        ({"max_candidates": 2.5}, "max_candidates must be a whole number"),
        ({"features": lambda d: (d.status, d.slack)}, "a status vector and a table"),
        ({"fab": "minfab"}, "did you mean 'minifab'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make(**options)

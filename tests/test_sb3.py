import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import fabdispatch
from fabdispatch import DispatchPolicy, InputError
from fabdispatch.decision import Decision


@pytest.fixture(scope="module")
def imitation(expert_log, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "imitation.safetensors"
    fabdispatch.train(expert_log, path, epochs=2)
    return path


def agent_for(env, model, **options):
    given = {"model": model, "schema": env.unwrapped.schema}
    return MaskablePPO(DispatchPolicy, env, policy_kwargs=given, seed=0, **options)


def views(env, count):
    env.action_space.seed(0)
    observation, _ = env.reset(seed=1)
    for _ in range(count):
        yield observation
        observation, *_ = env.step(env.action_space.sample(mask=observation["mask"]))


def logits(model, decision):
    tables = decision.status[None], decision.candidates, np.array([0, decision.size])
    return model.logits(decision.schema, *tables)


def chances(agent, observation):
    with torch.no_grad():
        distribution = agent.policy.get_distribution(agent.policy.obs_to_tensor(observation)[0])
    return distribution.distribution.probs[0].numpy()


def test_it_starts_as_the_imitation_then_learns_and_survives_export(imitation, tmp_path):
    env, model = gym.make("FabDispatch-v0", days=0.3), fabdispatch.load_model(imitation)
    agent = agent_for(env, imitation, n_steps=256, n_epochs=2, learning_rate=1e-3)
    seen = list(views(gym.make("FabDispatch-v0"), 200))
    decisions = [Decision.from_observation(env.unwrapped.schema, view) for view in seen]
    picks = [int(agent.predict(view, deterministic=True)[0]) for view in seen]
    assert picks == [fabdispatch.choose(model, decision) for decision in decisions]
    assert len(set(picks)) > 5

    agent.learn(512)  # Past the end of an episode, where SB3 bootstraps.
    agent.policy.export().save(tmp_path / "tuned")
    tuned = fabdispatch.load_model(tmp_path / "tuned")
    before, after = model.weights, tuned.weights
    assert all(not np.array_equal(before[name], after[name]) for name in before)
    for view, decision in zip(seen, decisions, strict=True):
        expected = torch.from_numpy(logits(tuned, decision)).softmax(0).numpy()
        assert chances(agent, view)[: decision.size] == pytest.approx(expected, abs=1e-4)
        assert chances(agent, view)[decision.size :].sum() == 0

    rows = np.concatenate([decision.candidates for decision in decisions])[:500]
    long = Decision(env.unwrapped.schema, decisions[0].status, rows)
    assert np.isfinite(logits(tuned, long)).sum() == 500 > env.action_space.n


def test_sb3s_own_file_restores_the_trained_weights(imitation, tmp_path):
    env = gym.make("FabDispatch-v0", days=1)
    agent = agent_for(env, imitation, n_steps=64, n_epochs=1).learn(64)
    agent.save(tmp_path / "agent")
    again = MaskablePPO.load(tmp_path / "agent").policy.export().parts()[1]
    assert all(np.array_equal(again[k], x) for k, x in agent.policy.export().parts()[1].items())


def test_it_takes_the_job_shop_vector_environment():
    envs = fabdispatch.JobShopVecEnv(4, jobs=6, machines=6, features="lookahead")
    given = {"model": "pretrained", "schema": envs.get_attr("schema")[0]}
    agent = MaskablePPO(DispatchPolicy, envs, policy_kwargs=given, n_steps=32, n_epochs=1)
    tuned = agent.learn(128).policy.export()
    assert tuned.candidates == "active"
    fabdispatch.validate(fabdispatch.solve("ta01", tuned))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("pretrained", {"features": "lookahead", "candidates": "all"}, "`candidates='active'`"),
        ("pretrained", {}, "lookahead"),
        ("pretrained-fab", {}, "for fabs, not job shops"),
        ("pretrained", {"features": lambda d: (d.status, d.candidates)}, "feature function"),
    ],
)
def test_a_model_made_for_other_candidates_or_columns_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        agent_for(gym.make("JobShopDispatch-v0", jobs=4, machines=4, **options), model)


def test_a_clone_of_a_rule_comes_back_from_its_own_environment_unchanged(tmp_path):
    fabdispatch.record_jobshop(tmp_path / "log", "6x6", "mwr", 500, workers=1)
    clone = fabdispatch.train(tmp_path / "log", model="linear", epochs=1).model
    with pytest.raises(InputError, match="`candidates='non-delay'`"):
        agent_for(gym.make("JobShopDispatch-v0", instance="ta01"), clone)

    env = gym.make("JobShopDispatch-v0", instance="ta01", candidates="non-delay")
    exported = agent_for(env, clone).policy.export()

    assert fabdispatch.solve("ta01", exported).starts == fabdispatch.solve("ta01", clone).starts


def test_normalised_observations_are_refused(imitation):
    envs = DummyVecEnv([lambda: gym.make("FabDispatch-v0", days=1)])
    given = {"model": imitation, "schema": envs.get_attr("schema")[0]}
    envs = VecNormalize(envs, norm_obs_keys=["status", "candidates"])
    with pytest.raises(InputError, match="norm_obs=False"):
        MaskablePPO(DispatchPolicy, envs, policy_kwargs=given, n_steps=64).learn(64)


def test_a_missing_or_wrong_schema_is_refused(imitation):
    env = gym.make("FabDispatch-v0", days=1)
    with pytest.raises(InputError, match="policy_kwargs"):
        MaskablePPO(DispatchPolicy, env, policy_kwargs={"model": imitation})
    with pytest.raises(InputError, match="does not describe"):
        other = gym.make("FabDispatch-v0", features="paper").unwrapped.schema
        MaskablePPO(DispatchPolicy, env, policy_kwargs={"model": imitation, "schema": other})
    with pytest.raises(InputError, match="lack"):
        agent_for(gym.make("FabDispatch-v0", features="paper"), imitation)

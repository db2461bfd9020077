"""`FabDispatch-v0` works in Gymnasium and Stable-Baselines3 as they come."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker

ID = "fabdispatch:FabDispatch-v0"
SMALL = {"fab": "minifab", "days": 1, "warmup": 2}


@pytest.mark.parametrize(
    "options",
    [
        {"days": 1, "warmup": 2, "render_mode": "rgb_array"},
        SMALL | {"features": "paper", "allow_wait": True},
        SMALL | {"observation": "ragged"},
    ],
)
@pytest.mark.filterwarnings("error", "ignore:a masked action")  # The checker ignores the mask.
def test_gymnasiums_checker_passes(options):
    assert check_env(gym.make(ID, **options).unwrapped) is None


@pytest.mark.filterwarnings("ignore:.*unconventional shape")  # It expects vectors or images.
def test_sb3s_checker_passes():
    assert env_checker.check_env(gym.make(ID, days=1, warmup=2)) is None


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments_match_single_ones_and_survive_unmasked_actions(mode):
    envs = gym.make_vec(ID, num_envs=2, vectorization_mode=mode, **SMALL)
    envs.action_space.seed(0)
    try:
        observations, _ = envs.reset(seed=5)
        steps = [envs.step(envs.action_space.sample()) for _ in range(100)]
    finally:
        envs.close()

    single, _ = gym.make(ID, **SMALL).reset(seed=6)
    assert np.array_equal(observations["candidates"][1], single["candidates"])
    assert any(truncated.any() for _, _, _, truncated, _ in steps)
    assert not any(terminated.any() for _, _, terminated, _, _ in steps)


def test_a_fresh_interpreter_finds_the_id_and_loads_no_heavy_library():
    script = (
        f"import sys, gymnasium; gymnasium.make({ID!r}, **{SMALL!r}).reset();"
        "print(sorted({'torch', 'ortools', 'sklearn'} & set(sys.modules)))"
    )

    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (result.stdout, result.stderr) == ("[]\n", "")


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO])
def test_stock_algorithms_learn_with_no_adapter(algorithm):
    env = gym.make(ID, max_candidates=20, strict=algorithm is MaskablePPO, **SMALL)
    model = algorithm("MultiInputPolicy", env, n_steps=128, n_epochs=1, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()

    model.learn(256)

    assert model.ep_info_buffer
    assert not np.array_equal(model.policy.parameters_to_vector(), before)
    assert all(torch.isfinite(weights).all() for weights in model.policy.parameters())

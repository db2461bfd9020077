"""Your own network and reward in MaskablePPO, on subprocess environments.

python own_network.py [ENVIRONMENTS] [STEPS]
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import SubprocVecEnv
from torch import nn

import fabdispatch


def features(d):
    """Columns of about unit size. Observations are otherwise in hours, and categories are codes."""
    return [d.wip / 100], np.stack([d.slack / 50, 5 * d.setup_time, d.weight / 3], axis=1)


def reward(before, after):
    return (before.cost - after.cost) / 10 - (after.violations - before.violations)


def make_env():
    # The prefix registers the id in each subprocess.
    return gym.make("fabdispatch:FabDispatch-v0", days=10, features=features, reward=reward)


class RowScores(BaseFeaturesExtractor):
    """One small network scores every row, so the order and number of lots do not matter."""

    def __init__(self, space):
        rows, columns = space["candidates"].shape
        super().__init__(space, rows + 1)
        self.score = nn.Sequential(nn.Linear(columns, 32), nn.Tanh(), nn.Linear(32, 1))

    def forward(self, observation):
        return torch.cat([self.score(observation["candidates"])[..., 0], observation["status"]], 1)


class Scores(nn.Module):
    def forward(self, extracted):
        return extracted[:, :-1]


class RowPolicy(MaskableMultiInputActorCriticPolicy):
    def _build(self, lr_schedule):
        super()._build(lr_schedule)
        self.action_net = Scores()  # The logits are the rows' scores, not a dense layer over them.


if __name__ == "__main__":
    count, steps = map(int, sys.argv[1:]) if sys.argv[1:] else (2, 1024)
    envs = SubprocVecEnv([make_env] * count)
    network = {"features_extractor_class": RowScores, "net_arch": {"pi": [], "vf": [32]}}
    agent = MaskablePPO(RowPolicy, envs, n_steps=256, policy_kwargs=network, seed=0).learn(steps)
    envs.close()
    score = agent.policy.features_extractor.score.cpu()

    def mine(d):
        """The trained scorer as a policy, which sees every candidate."""
        with torch.no_grad():
            return score(torch.tensor(features(d)[1], dtype=torch.float32))[:, 0].numpy()

    print(fabdispatch.evaluate(policies=["fifo", mine], days=20, replications=3, seed=0, workers=1))

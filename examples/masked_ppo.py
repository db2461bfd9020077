"""PPO in the style of CleanRL: plain torch, one file, on the native vector environment.

python masked_ppo.py [UPDATES]
"""

import sys

import gymnasium as gym
import torch
from torch import nn
from torch.distributions import Categorical

import fabdispatch

UPDATES = int(sys.argv[1]) if sys.argv[1:] else 20
ENVS, STEPS, EPOCHS, CLIP, GAE_LAMBDA = 64, 32, 4, 0.2, 0.9

torch.manual_seed(0)
# With same-step autoreset, every action counts, so every step can be learned from.
envs = gym.make_vec("JobShopDispatch-v0", ENVS, jobs=6, machines=6, autoreset_mode="SameStep")
actor = nn.Sequential(nn.Linear(len(envs.schema.candidates), 32), nn.Tanh(), nn.Linear(32, 1))
critic = nn.Sequential(nn.Linear(len(envs.schema.status), 32), nn.Tanh(), nn.Linear(32, 1))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)


def act(seen):
    logits = actor(seen["candidates"])[..., 0].masked_fill(seen["mask"] == 0, -torch.inf)
    return Categorical(logits=logits), critic(seen["status"])[..., 0]


def as_tensors(observation):
    return {name: torch.from_numpy(part) for name, part in observation.items()}


seen = as_tensors(envs.reset(seed=0)[0])
for _ in range(UPDATES):
    rollout = []
    with torch.no_grad():
        for _ in range(STEPS):
            policy, value = act(seen)
            action = policy.sample()
            observation, reward, terminated, _, _ = envs.step(action.numpy())
            step = {"action": action, "log_prob": policy.log_prob(action), "value": value}
            step |= {"reward": torch.tensor(reward / 100), "goes_on": torch.tensor(~terminated)}
            rollout.append(seen | step)
            seen = as_tensors(observation)
        advantage, next_value = 0, act(seen)[1]
        for step in reversed(rollout):
            error = step["reward"] + step["goes_on"] * next_value - step["value"]
            advantage = error + step["goes_on"] * GAE_LAMBDA * advantage
            step["advantage"], next_value = advantage, step["value"]
    batch = {name: torch.cat([step[name] for step in rollout]) for name in rollout[0]}
    returns = batch["advantage"] + batch["value"]
    advantages = (batch["advantage"] - batch["advantage"].mean()) / batch["advantage"].std()
    for _ in range(EPOCHS):
        policy, value = act(batch)
        ratio = (policy.log_prob(batch["action"]) - batch["log_prob"]).exp()
        gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        loss = 0.5 * (value - returns).square().mean() - gain.mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

# A torch module is a policy as it stands. It was trained among the environment's candidates.
policies = {
    "random": "random",
    "mwr": "mwr",
    "ppo": fabdispatch.made_for(candidates="active")(actor),
}
print(fabdispatch.evaluate_jobshop("6x6", policies, workers=1))

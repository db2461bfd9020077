"""The Gymnasium loop: one episode of random legal actions, and one under a rule."""

import gymnasium as gym

import fabdispatch  # Registers FabDispatch-v0.

env = gym.make("FabDispatch-v0", fab="default", days=10)
env.action_space.seed(0)
shortest_setup = fabdispatch.load_policy("setup")


def at_random(observation: dict) -> int:
    # The queue is padded to a fixed length, and the mask says which rows are real.
    return env.action_space.sample(mask=observation["mask"])


def by_rule(observation: dict) -> int:
    # The decision holds the same rows as the observation, with their columns by name.
    return fabdispatch.choose(shortest_setup, env.unwrapped.decision)


for act in (at_random, by_rule):
    observation, info = env.reset(seed=0)  # With one seed, both meet the same lots and failures.
    steps, total, truncated = 0, 0.0, False
    while not truncated:  # A fab never finishes, so its episodes are only ever truncated.
        observation, reward, terminated, truncated, info = env.step(act(observation))
        steps += 1
        total += reward
    print(f"{act.__name__}: {steps} steps, return {total:.2f}, cost {info['cost']:.2f}")

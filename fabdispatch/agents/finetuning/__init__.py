"""Reinforcement learning from a trained model: `jobs` sets a run up, and `run` carries it out."""

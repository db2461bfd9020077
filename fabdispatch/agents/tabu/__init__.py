"""A compiled tabu search for job shops."""

from fabdispatch.agents.tabu.solver import default_moves, tabu

__all__ = ["default_moves", "tabu"]

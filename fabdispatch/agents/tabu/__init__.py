"""A compiled tabu search for job shops."""

from fabdispatch.agents.tabu.solver import default_moves, moves_per_second, tabu

__all__ = ["default_moves", "moves_per_second", "tabu"]

"""Policies beyond plain rules, and how they are made: experts, recording, imitation."""

from fabdispatch import rules

__all__ = ["rules"]

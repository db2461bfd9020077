"""Comparing policies on a fab."""

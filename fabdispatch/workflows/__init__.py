"""Whole jobs that join the other parts."""

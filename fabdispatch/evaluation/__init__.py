"""Replications of any policy, their statistics, and the report."""

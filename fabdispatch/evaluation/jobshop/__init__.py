"""Comparing policies on job shops."""

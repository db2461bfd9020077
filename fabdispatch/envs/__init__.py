"""Environments: each an engine that knows no Gymnasium, and a thin adapter."""

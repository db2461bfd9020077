"""Fab models and decision logs: types, readers and writers."""

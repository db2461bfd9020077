"""Plumbing that every part uses: files, workers, compiling."""

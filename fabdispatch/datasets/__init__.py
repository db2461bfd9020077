"""Fab models, job shops and decision logs: types, readers and writers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["jobshop"])

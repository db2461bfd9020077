"""Study dispatching in factories: simulate, record an expert, learn, compare."""

from importlib import import_module
from typing import Any

import gymnasium

__version__ = "0.1.0"

gymnasium.register("FabDispatch-v0", entry_point="fabdispatch.envs.fab.env:FabDispatchEnv")

# Loaded on first use, so that making an environment or printing help never waits for torch.
_HOMES = {
    "Decision": "decision",
    "Expert": "agents.expert",
    "Fab": "datasets.fab",
    "InputError": "errors",
    "Override": "agents.expert",
    "Simulation": "envs.fab.engine",
    "TEST_SEEDS": "evaluation.seeds",
    "choose": "decision",
    "dagger": "agents.dagger",
    "demo": "studies",
    "evaluate": "studies",
    "explain": "agents.explain",
    "export_minari": "agents.minari_export",
    "export_onnx": "agents.export",
    "load_fab": "datasets.fab_files",
    "load_log": "datasets.user_logs",
    "load_model": "agents.model",
    "load_policy": "agents.policies",
    "predict": "agents.prediction",
    "read_log": "datasets.log_files",
    "record": "agents.recording",
    "reproduce_selection": "agents.selection.study",
    "train": "agents.imitation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

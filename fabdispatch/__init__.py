"""Study dispatching in factories: simulate, record an expert, learn, compare."""

from importlib import import_module
from typing import Any

import gymnasium

__version__ = "0.1.0"

gymnasium.register("FabDispatch-v0", entry_point="fabdispatch.envs.fab.env:FabDispatchEnv")
gymnasium.register(
    "JobShopDispatch-v0",
    entry_point="fabdispatch.envs.jobshop.env:JobShopDispatchEnv",
    vector_entry_point="fabdispatch.envs.jobshop.vector:JobShopVectorEnv",
)

# Loaded on first use, so that making an environment or printing help never waits for torch.
_HOMES = {
    "Decision": "decision",
    "Expert": "agents.expert",
    "Fab": "datasets.fab",
    "InputError": "errors",
    "Instance": "datasets.jobshop.instance",
    "JobShopVecEnv": "envs.jobshop.sb3",
    "Override": "agents.expert",
    "Schedule": "datasets.jobshop.schedule",
    "Shop": "envs.jobshop.shops",
    "Simulation": "envs.fab.engine",
    "TEST_SEEDS": "evaluation.seeds",
    "choose": "decision",
    "cpsat": "agents.cpsat",
    "dagger": "agents.dagger",
    "demo": "studies",
    "evaluate": "studies",
    "evaluate_jobshop": "solving",
    "explain": "agents.explain",
    "export_minari": "agents.minari_export",
    "export_onnx": "agents.export",
    "generate": "datasets.jobshop.generators",
    "load_fab": "datasets.fab_files",
    "load_instance": "datasets.jobshop.sources",
    "load_log": "datasets.user_logs",
    "load_model": "agents.model",
    "load_policy": "agents.policies",
    "load_suite": "datasets.jobshop.sources",
    "predict": "agents.prediction",
    "read_log": "datasets.log_files",
    "record": "agents.recording",
    "record_jobshop": "agents.jobshop_recording",
    "reproduce_selection": "agents.selection.study",
    "solve": "solving",
    "solve_many": "solving",
    "tabu": "agents.tabu",
    "train": "agents.imitation",
    "validate": "datasets.jobshop.validator",
    "write_gantt": "envs.jobshop.gantt",
    "write_instance": "datasets.jobshop.instance_files",
    "write_schedules": "datasets.jobshop.schedule_files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

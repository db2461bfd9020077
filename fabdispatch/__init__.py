"""Study dispatching in factories: simulate, record an expert, learn, compare."""

import gymnasium

from fabdispatch.lazy import on_first_use

__version__ = "0.3.0"

gymnasium.register("FabDispatch-v0", entry_point="fabdispatch.envs.fab.env:FabDispatchEnv")
gymnasium.register(
    "JobShopDispatch-v0",
    entry_point="fabdispatch.envs.jobshop.env:JobShopDispatchEnv",
    vector_entry_point="fabdispatch.envs.jobshop.vector:JobShopVectorEnv",
)

# Loaded on first use, so that making an environment or printing help never waits for torch.
_HOMES = {
    "Decision": "decision",
    "DispatchPolicy": "agents.sb3",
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
    "capacity": "evaluation.capacity",
    "choose": "decision",
    "cpsat": "agents.cpsat",
    "dagger": "agents.dagger",
    "demo": "studies",
    "efficiency": "",
    "evaluate": "studies",
    "evaluate_jobshop": "solving",
    "explain": "agents.explain",
    "export_minari": "agents.minari_export",
    "export_onnx": "agents.export",
    "finetune": "agents.finetuning.jobs",
    "finetune_jobshop": "agents.finetuning.jobs",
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
__all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)

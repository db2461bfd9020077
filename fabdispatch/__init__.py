"""Study dispatching in factories: simulate, record an expert, learn, compare."""

import gymnasium
import lazy_loader

__version__ = "0.4.0"

gymnasium.register("FabDispatch-v0", entry_point="fabdispatch.envs.fab.env:FabDispatchEnv")
gymnasium.register(
    "JobShopDispatch-v0",
    entry_point="fabdispatch.envs.jobshop.env:JobShopDispatchEnv",
    vector_entry_point="fabdispatch.envs.jobshop.vector:JobShopVectorEnv",
)

# The names in __init__.pyi load on first use,
# so that making an environment or printing help never waits for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

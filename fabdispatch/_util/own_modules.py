"""The user's own modules, which reach workers as they now are in memory, not by name.

A worker elsewhere could not import them, and a local one would keep a version since edited.
"""

import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

_NEVER_OWN = {"fabdispatch", "__main__", "__mp_main__", *sys.stdlib_module_names}


def own_modules() -> dict[str, ModuleType]:
    """The loaded modules that are neither the standard library's nor installed ones."""
    found, compiled = {}, set()
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if package in _NEVER_OWN or not file or _is_installed(file):
            continue
        if not file.endswith(".py"):
            compiled.add(package)  # Such a package can be neither pickled nor imported twice.
        elif module.__name__ == name:
            found[name] = module
    return {name: found[name] for name in found if name.partition(".")[0] not in compiled}


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    return not path.is_absolute() or any(map(_holds_libraries, path.parents))


@cache
def _holds_libraries(folder: Path) -> bool:
    """Installers leave a .dist-info folder beside each package, wherever they put it."""
    return str(folder) in sys.path and (
        folder == Path(sysconfig.get_path("stdlib")) or any(folder.glob("*.dist-info"))
    )


def pickled_by_value(value: Any, modules: dict[str, ModuleType]) -> bytes:
    """A pickle that holds the code and the globals that `value` uses from these modules."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for name, module in modules.items() if name not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)

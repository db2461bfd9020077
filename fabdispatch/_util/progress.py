"""Progress bars."""

from typing import Any

from tqdm import tqdm


def progress_bar(*arguments: Any, progress: bool, **options: Any) -> tqdm:
    """A bar on standard error, if one is wanted and that is a terminal rather than a log file."""
    return tqdm(*arguments, disable=None if progress else True, **options)

"""Finished cells of the table, one file each, so that a stopped study resumes where it was."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fabdispatch import __version__
from fabdispatch._util.files import replacing
from fabdispatch.papers.selection.outcome import Outcome


def remembered(
    folder: Path, name: str, settings: Mapping[str, Any], compute: Callable[[], Outcome]
) -> Outcome:
    """The outcome saved under this name and these settings, or else a new one, which is saved."""
    settings = {"version": __version__, **settings}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    path = folder / f"{name.lower().replace(' ', '-')}-{digest[:12]}.json"
    try:
        return Outcome(**json.loads(path.read_text("utf-8"))["outcome"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        start = time.process_time()  # A damaged cell is as good as a missing one.
    outcome = compute()
    seconds = round(time.process_time() - start, 1)
    outcome = replace(outcome, details=outcome.details | {"cpu_seconds": seconds})
    with replacing(path) as temporary:
        content = {"settings": settings, "outcome": asdict(outcome)}
        temporary.write_text(json.dumps(content, indent=1), "utf-8")
    return outcome

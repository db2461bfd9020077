"""options.def, the master file: which files make up the model, and when it starts."""

import re
from dataclasses import dataclass, field

from fabdispatch._util.files import File, read_text
from fabdispatch.errors import InputError

COMMENT = "~"
_WORD = re.compile(r'(?:~ *)?(?:"[^"]+"|[^\s,;"]+)')
# Reports and AutoSched's own definitions change no result, and part.txt names the routes.
_NO_EFFECT = re.compile(r".*(REP|DEF|ACTIONLIST)_FILES|STATE_FILES|ROUTE_FILES")
USUAL_FILES = {
    "PRODUCT_FILES": "part.txt",
    "STATION_FILES": "tool.txt",
    "ORDER_FILES": "order.txt",
    "SETUP_FILES": "setup.txt",
    "SETUPGROUP_FILES": "setupgrp.txt",
    "FROMTO_FILES": "fromto.txt",
    "ATTACH_FILES": "attach.txt",
    "DOWNCAL_FILES": "downcal.txt",
    "PMCAL_FILES": "pmcal.txt",
}


@dataclass
class Option:
    """One key's values. `active` has the line of each one that is not switched off."""

    where: str
    active: dict[str, str] = field(default_factory=dict)
    switched_off: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self.active)


def read_options(file: File) -> dict[str, Option]:
    """The options by key, in capitals and without "(Y/N)". An empty key continues the last."""
    options: dict[str, Option] = {}
    option = Option(str(file))
    for number, line in enumerate(read_text(file, 1).split("\n"), 1):
        where = f"{file}, line {number}"
        cells = line.split("\t") if "\t" in line else _WORD.findall(line)
        words = [word for cell in cells if (word := cell.replace('"', "").strip())]
        if words and words[0].startswith(COMMENT) and "." not in words[0]:
            # A remark, or a line that is switched off. Only the second can name files.
            key = words[0].lstrip("~ ").upper()
            if key in USUAL_FILES:
                option = options.setdefault(key, Option(where))
            option.switched_off += words[1:]
            continue
        if words and line[0] not in " \t,;" and "." not in words[0]:
            key = words.pop(0).upper().removesuffix("(Y/N)").strip()
            option = options.setdefault(key, Option(where))
        for previous, word in zip(["", *words], words, strict=False):
            if word.startswith(COMMENT) or previous.lower() in (COMMENT, "~file"):
                option.switched_off.append(word.lstrip("~ "))
            elif word.lower() not in ("file", "none"):
                option.active[word] = where
    _refuse_unmodelled(options)
    return options


def _refuse_unmodelled(options: dict[str, Option]) -> None:
    for key, option in options.items():
        if key.endswith("_FILES") and key not in USUAL_FILES and not _NO_EFFECT.fullmatch(key):
            for name, where in option.active.items():
                raise InputError(
                    f"{where}: {key} is not supported, so {name} would have no effect; "
                    f"write ~{name} to run without it"
                )
        if key == "COMMENT_CHARACTER" and option.active:
            raise InputError(f"{option.where}: only ~ is supported as the {key}")

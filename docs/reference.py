"""An MkDocs hook that fills in the reference pages, from the package's stubs and its commands."""

import ast
from collections import defaultdict
from pathlib import Path

import click

import fabdispatch
from fabdispatch.cli import commands

# A name goes under the first heading whose module holds it.
HEADINGS = {
    "workflows": "Whole jobs",
    "agents": "Policies, recording and learning",
    "envs": "Environments",
    "evaluation": "Evaluation",
    "datasets": "Fabs, job shops and logs",
    "rules": "Rules",
    "efficiency": "Efficiency",
    "papers": "Reproductions",
    "": "Decisions and errors",
}
ENVIRONMENTS = {
    "FabDispatch-v0": "envs.fab.env.FabDispatchEnv",
    "JobShopDispatch-v0": "envs.jobshop.env.JobShopDispatchEnv",
}


def public_names(folder):
    """Each name that a package's stub exports, with the path of its definition in the package."""
    for line in ast.parse((folder / "__init__.pyi").read_text("utf-8")).body:
        for name in (alias.name for alias in getattr(line, "names", ())):
            if line.module is None and (folder / name / "__init__.pyi").exists():
                for inner, path in public_names(folder / name):
                    yield f"{name}.{inner}", f"{name}.{path}"
            elif line.module is not None or (folder / f"{name}.py").exists():
                yield name, f"{line.module}.{name}" if line.module else name


def python_reference():
    names = {
        f"fabdispatch.{x}": path for x, path in public_names(Path(fabdispatch.__file__).parent)
    }
    sections = defaultdict(list)
    for name, path in (ENVIRONMENTS | dict(sorted(names.items()))).items():
        part = next(part for part in HEADINGS if path.startswith(part))
        options = f"    options:\n      heading: {name}\n      toc_label: {name}"
        sections[part].append(f"::: fabdispatch.{path}\n{options}\n")
    return "\n".join(f"## {title}\n\n" + "\n".join(sections[x]) for x, title in HEADINGS.items())


def command_reference(parent):
    for name, command in parent.command.commands.items():
        context = click.Context(command, parent, name, terminal_width=88)
        if isinstance(command, click.Group):
            yield from command_reference(context)
        else:
            title = context.command_path.removeprefix("fabdispatch ")
            yield f"## {title}\n\n```text\n{context.get_help()}\n```\n"


def on_page_markdown(markdown, **_):
    if "<!-- generated: Python -->" in markdown:
        return markdown + python_reference()
    if "<!-- generated: commands -->" in markdown:
        root = click.Context(commands, info_name="fabdispatch", **commands.context_settings)
        return markdown + "\n".join(command_reference(root))
    return markdown

"""Run a page of the manual from top to bottom, in the current folder: `page_runner.py PAGE`.

CONTRIBUTING.md says how a page's blocks are treated.
"""

import re
import shlex
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from textwrap import dedent

BLOCK = re.compile(
    r"(?P<skip><!-- not run: .*-->\s*)?^(?P<indent> *)```(?P<language>\w*)"
    r'( title="(?P<title>[^"]+)")?\n(?P<text>(?s:.*?))^(?P=indent)```',
    re.MULTILINE,
)
FAB = "--days 1 --warmup 0"
# The last value of an option wins. The keys are a command, and whether it is for job shops.
SMALL = {
    ("demo", False): "--decisions 1000 --replications 1",
    ("record", False): "--decisions 1000 --warmup 0",
    ("record", True): "--decisions 200",
    ("train", False): "--epochs 1",
    ("dagger", False): "--decisions 600 --epochs 1 --warmup 0",
    ("dagger", True): "--decisions 200 --epochs 1",
    ("evaluate", False): f"{FAB} --settle 0 --replications 2",
    ("finetune", False): f"{FAB} --episodes 8 --replications 2 --shards 1",
    ("finetune", True): "--episodes 16 --replications 2 --shards 1",
}
SMALL_IF_GIVEN = {"--samples": "2", "--count": "25", "--replications": "2"}


def blocks(page):
    return list(BLOCK.finditer(page.read_text("utf-8")))


def command_lines(text):
    """The words that follow `fabdispatch` on each line that starts with it."""
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["fabdispatch"]]


def parsed(words):
    """The context of the command that these words call. Bad words raise as they would in use."""
    import click

    from fabdispatch.cli import commands

    command = commands
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    return command.make_context(command.name, list(words))


def made_small(words):
    options = parsed(words).params
    if "--minutes" in words:  # A budget in episodes takes its place.
        at = words.index("--minutes")
        words = words[:at] + words[at + 2 :]
    more = SMALL.get((words[0], "--jobshop" in words), "").split()
    for option, value in SMALL_IF_GIVEN.items():
        more += [option, value] if option in words else []
    if words[0] == "evaluate" and options["jobshop"] == "taillard":
        more += ["--jobshop", "ta01"]
    policies = {options.get("policy"), *options.get("policies", ())}
    more += ["--moves", "1000"] if "tabu" in policies else []
    more += ["--seconds", "0.1"] if "cpsat" in policies or "label" in words[:2] else []
    more += ["--workers", "1"] if "workers" in options else []
    return words + more


def run_command(words, really):
    from fabdispatch.cli import commands

    words, file = (words[:-2], words[-1]) if ">" in words else (words, None)
    if "--help" in words:  # What may be left out beside it is not checked.
        commands(words, "fabdispatch", standalone_mode=False)
        return
    if not really:
        parsed(words)
        return
    print("$ fabdispatch", shlex.join(words), file=sys.stderr)
    with ExitStack() as stack:
        if file:
            stack.enter_context(redirect_stdout(stack.enter_context(Path(file).open("w"))))
        commands(made_small(words), "fabdispatch", standalone_mode=False)


def run(page):
    sys.path[0] = str(Path.cwd())  # As for a user's script in this folder.
    names = {"__name__": "__main__"}
    for block in blocks(page):
        text = dedent(block["text"])
        if block["title"]:
            Path(block["title"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block["title"]).write_text(text, "utf-8")
        elif block["language"] == "python":
            lines_before = block.string.count("\n", 0, block.start("text"))
            code = compile("\n" * lines_before + text, page, "exec")
            if not block["skip"]:
                exec(code, names)
        elif block["language"] == "sh":
            for words in command_lines(text):
                run_command(words, really=not block["skip"])


if __name__ == "__main__":
    run(Path(sys.argv[1]))

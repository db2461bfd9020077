"""Commands that learn from a log, and use what was learned."""

from typing import Any

import click

from fabdispatch.cli import options

_KINDS = ("number", "category", "timestamp")
_NETWORKS = "context, vlcnn (the paper's network), pooled or linear."

network = click.option("--model", default="context", help=_NETWORKS)
epochs = click.option(
    "--epochs", type=int, help="The most passes over the log.  [default: by its size]"
)
device = click.option("--device", default="cpu", help="cpu, or a torch device such as cuda.")
decision = click.option("--decision", metavar="COL", help="Your column that names the decision.")
chosen = click.option(
    "--chosen", metavar="COL", help="Your column that marks or names the chosen row."
)


def _read_as(kind: str) -> Any:
    return click.option(
        f"--{kind}", multiple=True, metavar="COL", help=f"Read a column as a {kind}."
    )


@click.command()
@click.argument("log")
@options.model_out
@decision
@chosen
@click.option("--rule", metavar="COL", help="Your column that marks or names the rule's pick.")
@click.option("--ignore", multiple=True, metavar="COL", help="Leave a column out; may be repeated.")
@_read_as("number")
@_read_as("category")
@_read_as("timestamp")
@network
@epochs
@click.option("--report", metavar="HTML", help="Also write a page on what was learned.")
@device
@options.seed
@options.as_json
def train(**arguments: Any) -> None:
    """Learn to imitate the choices in a log: ours, or any CSV, TSV or Parquet file."""
    kinds = {column: kind for kind in _KINDS for column in arguments.pop(kind)}
    options.call("train", kinds=kinds, **arguments)


@click.command()
@click.argument("model", metavar="FILE")
@click.argument("log")
@click.option("--out", metavar="CSV", help="Write each row's score and probability.")
@decision
@chosen
@options.as_json
def predict(**arguments: Any) -> None:
    """Score a log's decisions with a model."""
    options.call("predict", **arguments)


@click.command()
@options.fab
@click.option("--policy", default="expert", help=f"The teacher. {options.POLICIES}")
@click.option("--decisions", default=100_000, help="How many to ask about, over all rounds.")
@click.option("--rounds", default=3, help="The teacher drives the first, the learner the rest.")
@options.model_out
@network
@epochs
@options.warmup
@options.control
@device
@options.seed
@options.workers
@options.as_json
def dagger(**arguments: Any) -> None:
    """Learn from a teacher that can be asked about the learner's own situations."""
    options.call("dagger", **arguments)


@click.command()
@click.argument("start", metavar="FILE")
@options.model_out
@options.fab
@click.option(
    "--jobshop", multiple=True, metavar="15x15", help="Train on random job shops; may be repeated."
)
@click.option(
    "--method", help="evolution (fabs), gradient (job shops) or ppo.  [default: the first two]"
)
@click.option("--minutes", type=float, help="The budget, checks included.  [default: 15]")
@click.option("--episodes", type=int, help="A budget that gives the same model every time.")
@click.option("--days", default=30.0, help="The length of an episode, after the warm-up.")
@options.warmup
@options.control
@click.option("--rival", default="atcs", help="A policy whose service the result must match too.")
@click.option("--trade-off", is_flag=True, help="Keep the cheapest model, even if it serves worse.")
@click.option(
    "--generator", multiple=True, help="Job shops: taillard, uniform or dmu; may be repeated."
)
@click.option("--model", help=f"If FILE is not a model, the network to imitate it: {_NETWORKS}")
@click.option(
    "--replications", type=int, help="Seeds to validate on, and to report on.  [default: by budget]"
)
@click.option("--shards", default=4, help="Parts of each update; the most cores that it can use.")
@click.option("--tensorboard", metavar="DIR", help="Write progress for TensorBoard.")
@options.seed
@options.workers
@options.as_json
def finetune(**arguments: Any) -> None:
    """Improve a model by reinforcement learning. A killed run resumes when run again.

    FILE is a model file, pretrained, or any other policy, which is then imitated first.
    That takes a minute or two, outside the budget.
    """
    options.call_for_shop("finetune", **arguments)


@click.command()
@click.argument("model", metavar="FILE")
@click.option("--out", required=True, metavar="ONNX", help="The ONNX file to write.")
@options.as_json
def export(**arguments: Any) -> None:
    """Export a model to ONNX, with its preprocessing."""
    options.call("export_onnx", **arguments)

"""The `finetune` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options
from fabdispatch.cli.train import NETWORKS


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
@click.option(
    "--minutes", type=float, help="The budget, checks included.  [default: 15; more in a large fab]"
)
@click.option("--episodes", type=int, help="A budget that gives the same model every time.")
@options.for_fabs(
    "--days", type=float, help="Days of an episode that count.  [default: as in evaluate]"
)
@options.warmup
@options.for_fabs(
    "--settle", type=float, help="Days before those that count.  [default: as in evaluate]"
)
@options.control
@options.for_fabs(
    "--rival", help="A policy whose service the result must match too.  [default: atcs]"
)
@options.for_fabs(
    "--trade-off", is_flag=True, help="Keep the cheapest model, even if it serves worse."
)
@options.for_jobshops(
    "--generator", multiple=True, help="Job shops: taillard, uniform or dmu; may be repeated."
)
@click.option("--model", help=f"If FILE is not a model, the network to imitate it: {NETWORKS}")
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
    given = options.given(arguments)
    function = fabdispatch.finetune_jobshop if "jobshop" in given else fabdispatch.finetune
    options.call(function, progress=True, **given)

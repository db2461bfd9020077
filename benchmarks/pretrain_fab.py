"""Train the fab's `pretrained` policy, by evolution on generated fabs and on the default one.

python benchmarks/pretrain_fab.py fab.safetensors    # A stopped run resumes from that file.

It starts from about the weights of `balance`. The first updates vary only the linear part, which
learns quickly. Every fab and every run has a seed beyond those that `evaluate` accepts.
"""

import argparse
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import fabdispatch
from fabdispatch.agents.finetuning.problem import learning_rate_decay
from fabdispatch.agents.finetuning.variants import (
    copier,
    costs_in_copies,
    descent_direction,
    deviations_of,
    vector_of,
    with_vector,
)
from fabdispatch.agents.model.model import make_model
from fabdispatch.evaluation.seeds import training_seed

PAIRS, LINEAR_UPDATES = 6, 300
# Each column's usual value, its usual spread within a queue, and its first weight.
STATUS = {
    "flow_factor": (1.9, 0.5, 0),
    "group_load": (0.85, 0.08, 0),
    "group_congestion": (0.3, 0.2, 0),
    "group_size": (1.5, 1, 0),
}
CANDIDATES = {
    "balance_near": (0.1, 0.4, 0),
    "balance": (0, 0.2, 3.4),
    "balance_far": (0, 0.06, 0),
    "congestion_near": (0.4, 0.13, -1.5),
    "congestion": (0.35, 0.08, -5.8),
    "congestion_far": (0.15, 0.05, 0),
    "bottleneck_congestion": (0.15, 0.04, 0),
    "inflow_near": (0.05, 0.04, 0),
    "inflow": (0.02, 0.015, 0),
    "starvation": (0.08, 0.03, 0),
    "batch_near": (0.15, 0.17, 0),
    "batch_waiting": (0.05, 0.11, 0),
    "batch_turn": (0, 0.12, 0),
    "setup_ahead": (0.1, 0.13, 0),
    "setup_starvation": (0.03, 0.06, 10),
    "opening_risk": (0, 0.25, -2),
    "step_crowd": (0.35, 0.11, 0),
    "next_step_crowd": (0.15, 0.15, 0),
    "near_end": (0.15, 0.17, 0),
    "tool_time": (-0.4, 0.17, 0),
    "next_congestion": (0.17, 0.13, 0),
    "hot": (0, 0.25, 60),
    "relative_weight": (0, 0.1, 8),
    "batch_size": (0, 0.22, 3),
    "waited": (0.1, 0.25, 1),
    "changes_setup": (0, 0.2, -10),
    "setup_length": (0, 0.12, -10),
    "setup_lots": (0, 0.4, 3),
    "setup_tools": (0, 0.7, -3),
    "min_run_shortfall": (0, 0.15, 0),
    "dedicated": (0, 0.25, 3),
    "binding_excess": (0, 0.25, -2),
    "dedicated_ahead": (0, 0.3, 0),
    "dedicated_starvation": (0, 0.03, 20),
    "queue_time_urgency": (0, 0.15, 2),
    "lateness": (-0.3, 0.2, 0),
    "due_risk": (0.15, 0.12, 0),
    "delay": (0, 0.5, 0),
}
# Evolution is too slow to find hidden units, so they are laid out. Twelve let a kind of column
# count for more at some groups, and four let a column count for more once it is large.
GATES = "group_load", "group_congestion", "group_size"
GATED = (
    {"balance": 0.7, "balance_near": 0.5},
    {"congestion": -0.5, "bottleneck_congestion": -0.5, "starvation": 0.5},
    {"tool_time": -1},
    {"changes_setup": -0.7, "setup_length": -0.7},
)
HINGES = "delay", "waited", "due_risk", "congestion_near"


def first_model():
    schema = fabdispatch.Simulation().layout.schemas["lookahead"]
    status, candidates = (tuple(schema[name] for name in part) for part in (STATUS, CANDIDATES))
    centres, scales, weights = np.array([*STATUS.values(), *CANDIDATES.values()]).T
    units = [{gate: 2} | gated for gate in GATES for gated in GATED]
    units += [{name: 1} for name in HINGES]
    arrays = {
        "skip.weight": [weights * scales],
        "kernel.linear.weight": [[u.get(name, 0) for name in STATUS | CANDIDATES] for u in units],
        "kernel.linear.bias": [0] * (len(units) - len(HINGES)) + [-1] * len(HINGES),
    }
    schema = replace(schema, status=status, candidates=candidates)
    return make_model("shallow", schema, centres, scales, arrays)


def fab_for(update):
    """A simulation, the days of its warm-up and of its window, and the rule to serve as well as."""
    seed = training_seed(0, update)
    if update % 4 == 0:
        return fabdispatch.Simulation("default", seed), 10, 14, fabdispatch.rules.atcs
    rng = np.random.default_rng(seed)
    tools = round(math.exp(rng.uniform(math.log(20), math.log(110))))
    load = None if update % 2 else rng.uniform(0.93, 0.99)
    simulation = fabdispatch.Simulation(
        fabdispatch.generate_fab(seed, tools=tools, load=load), seed
    )
    raw_days = max(simulation.layout.raw_process_times) / 1440
    return simulation, 9 * raw_days, 6 * raw_days, None


def tails(simulation, since):
    """For each lot type, its lots and the logarithm of a mean that the longest stays dominate."""
    floor, stays = simulation.floor, [[] for _ in simulation.layout.lot_types]
    for lot in floor.completions[since.completed :]:
        stays[lot.lot_type].append(lot.completed - lot.released)
    for lot in floor.lots.values():
        stays[lot.lot_type].append(floor.now - lot.released)
    logarithms = [math.log1p(np.mean(np.power(own or 0.0, 8))) / 8 for own in stays]
    return np.array([*map(len, stays)]), np.array(logarithms)


def penalised_cost(simulation, since, usual_tails):
    """The logarithm of cost, with a price on violations and on tails longer than the rule's."""
    now, step_hours = simulation.floor.totals(), simulation.layout.columns["process_time"].mean()
    cost = now.cost - since.cost + 2 * step_hours * (now.violations - since.violations)
    lots, own_tails = tails(simulation, since)
    longer = np.minimum(lots / 40, 1) * np.maximum(own_tails - usual_tails + 0.05, 0)
    return math.log(cost + 1e-9) + 0.2 * own_tails.mean() + longer.sum() / math.sqrt(len(lots))


def improved(model, update, updates):
    simulation, warmup, days, rule = fab_for(update)
    simulation.run(warmup, model)
    since, under_rule = simulation.floor.totals(), copier(simulation)()
    under_rule.run(warmup + days, rule)
    cost = partial(penalised_cost, since=since, usual_tails=tails(under_rule, since)[1])

    vector, deviations = vector_of(model), deviations_of(model, fixed=["hot", "flow_factor"])
    if update < LINEAR_UPDATES:
        deviations[model.weights["skip.weight"].size :] = 0
    noise = np.random.default_rng(update).standard_normal((PAIRS, len(vector))) * deviations
    variants = (with_vector(model, vector + sign * x) for x in noise for sign in (1, -1))
    costs = costs_in_copies(simulation, variants, warmup + days, None, cost)
    rate = 0.8 * learning_rate_decay(update / updates, update, timescale=150)
    model = with_vector(model, vector + rate * descent_direction(noise, costs))
    record = {"method": "evolution", "updates": update + 1, "episodes": 2 * PAIRS * (update + 1)}
    model.about = {"finetuning": [record]}
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("out", type=Path)
    parser.add_argument("--updates", type=int, default=860)
    arguments = parser.parse_args()
    model, done = first_model(), 0
    if arguments.out.exists():
        model = fabdispatch.load_model(arguments.out)
        done = model.about["finetuning"][-1]["updates"]
    for update in range(done, arguments.updates):
        model = improved(model, update, arguments.updates)
        model.save(arguments.out)

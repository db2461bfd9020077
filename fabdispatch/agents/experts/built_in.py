"""The two built-in experts. They are part of the frozen benchmark: do not change them."""

from typing import Any

import numpy as np

from fabdispatch import rules
from fabdispatch.agents.experts.expert import Expert, Override
from fabdispatch.decision import Decision


def _expiring(d: Decision) -> Any:
    return (d.has_queue_limit == 1) & (d.queue_time_slack < 1)


def _hot(d: Decision) -> Any:
    return d.priority > d.priority.min()


def _far_behind(d: Decision) -> Any:
    return (d.has_due == 1) & (d.slack < 6) & (d.slack < d.slack.mean() - 24)


def _feeds_starving_bottleneck(d: Decision) -> Any:
    return (d.bottleneck_load < 1) & (d.feeds_bottleneck == 1) & (d.work_to_bottleneck < 2.5)


def _family_share(d: Decision) -> np.ndarray:
    """For each row, the share of the queue that waits for the same process."""
    processes = d.next_process.astype(np.int64)
    return np.bincount(processes)[processes] / d.size


def _campaign(d: Decision) -> Any:
    return (d.setup_time == 0) & (d.mean_setup_time > 0) & (_family_share(d) >= 0.2)


def _least_queue_time_slack(d: Decision) -> Any:
    return -d.queue_time_slack


def _nearest_bottleneck(d: Decision) -> Any:
    return -d.work_to_bottleneck


EXPERT = Expert(
    base=rules.fifo,
    overrides=(
        Override("expiring queue time", _expiring, _least_queue_time_slack),
        Override("hot lot", _hot, rules.fifo),
        Override("campaign", _campaign, rules.fifo),
        Override("lot far behind", _far_behind, rules.slack),
        Override("starving bottleneck", _feeds_starving_bottleneck, _nearest_bottleneck),
    ),
)


def _wait_and_match(d: Decision) -> Any:
    """The paper's example rule: a long wait scores, and so does the tool's current process."""
    return d.waiting_time + 2 * (d.next_process == d.current_process)


def _far_older(d: Decision) -> Any:
    return d.total_process_time > 2 * d.total_process_time.mean()


def _crowded(d: Decision) -> Any:
    return d.queue_length >= 15


def _dominant_process(d: Decision) -> Any:
    return (d.queue_length >= 6) & (_family_share(d) > 0.5)


def _oldest(d: Decision) -> Any:
    return d.total_process_time


def _most_complete(d: Decision) -> Any:
    return d.completeness


PAPER_EXPERT = Expert(
    base=_wait_and_match,
    overrides=(
        Override("far older lot", _far_older, _oldest),
        Override("dominant process", _dominant_process, rules.fifo),
        Override("crowded queue", _crowded, _most_complete),
    ),
    name="paper-expert",
    features="paper",
)

"""How long a comparison will take, from a moment's trial of each policy."""

import time
from collections.abc import Iterable

from fabdispatch.datasets.fab.model import expected_visits
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.loads import release_rate

_TRIAL_STEPS = 4000


def lot_steps_a_day(episode: Episode) -> float:
    """What the streams of releases that run on its first measured day add up to."""
    fab = episode.layout.fab
    return sum(
        release_rate(lots, episode.start * DAY) * DAY * sum(expected_visits(fab.routes[lots.route]))
        for lots in fab.lot_types.values()
    )


def expected_seconds(episode: Episode, policies: Iterable[Policy]) -> float:
    """Roughly the CPU seconds of one replication: the warm-up, and every policy's run.

    Args:
        episode: What is run.
        policies: The policies.

    Returns:
        Seconds; zero for a fab with no stream of releases, whose work is a short list.
    """
    steps_a_day = lot_steps_a_day(episode)
    if not steps_a_day:
        return 0.0
    trial_days = min(_TRIAL_STEPS / steps_a_day, episode.end / 20)
    simulation = Simulation(episode.layout, 0, episode.empty)

    def seconds_a_day(policy: Policy | None) -> float:
        # The first stretch loads compiled code.
        simulation.run(simulation.day + trial_days / 2, policy, episode.control)
        steps, begun = simulation.floor.lot_steps, time.process_time()
        simulation.run(simulation.day + trial_days, policy, episode.control)
        seconds = time.process_time() - begun
        return seconds / max(simulation.floor.lot_steps - steps, 1) * steps_a_day

    warmup = seconds_a_day(None) * episode.warmup
    rates = [seconds_a_day(policy) for policy in policies]
    return warmup + sum(rates) * (episode.settle + episode.days)


def spell_duration(seconds: float) -> str:
    """A rough length of time, in words.

    Args:
        seconds: The length.

    Returns:
        Such as "about 12 minutes".
    """
    if seconds < 90:
        return "under a minute" if seconds < 45 else "about a minute"
    if seconds < 2 * 3600:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:.0f} hours"

"""A SimPy environment that can be copied, with events that cost little to schedule again.

This is the one file that touches SimPy's private attributes. The rest of the engine uses `agenda`,
`serials` and `minute`, and tests/test_fab_libraries.py notices if SimPy changes what they rest on.
"""

import itertools
import math
from collections.abc import Callable, Generator
from heapq import heappop, heappush
from typing import Any

import simpy
from simpy.events import NORMAL

Handler = list[Callable[[Any], None]]  # A bound method in a list: SimPy's `callbacks`.
_NEAR = 240.0  # Minutes.


class Reusable(simpy.Event):
    """An event of the engine's own. Lots and tools are their own events, scheduled many times.

    Its callback is always a bound method: a generator cannot be copied, and a copied lambda
    would go on acting on the original fab.
    """

    __slots__ = ("callbacks",)
    _ok = True
    _value = None
    cancelled = False  # If so, its callback would do nothing, and the clock may drop it.

    def __init__(self) -> None:
        self.callbacks = []


class Alarm(Reusable):
    """A one-off event about `subject`."""

    __slots__ = ("subject",)

    def __init__(self, subject: Any) -> None:
        self.subject = subject


class Clock(simpy.Environment):
    """The fab's `simpy.Environment`, in minutes. Users may add processes of their own to it."""

    __slots__ = ("agenda", "minute", "serials")
    minute: float

    def __init__(self) -> None:
        super().__init__()
        self.agenda: list[Any] = self._queue  # A heap of (time, priority, serial, event).
        self.serials = self._eid
        self._processes: list[simpy.Process] = []
        self.process = self._start_process  # type: ignore[method-assign]
        self._distant: list[Any] = []
        self._horizon = 0.0
        self.at(math.inf, Reusable(), [])  # So that the agenda is never empty.

    @property
    def _now(self) -> float:  # type: ignore[override]
        return self.minute

    @_now.setter
    def _now(self, minute: float) -> None:
        self.minute = minute

    def at(self, time: float, event: Reusable, handler: Handler) -> None:
        """Schedule by time, not delay: now + (time - now) can miss `time` and split an instant."""
        event.callbacks = handler
        heappush(self.agenda, (time, NORMAL, next(self.serials), event))

    def later(self, time: float, event: Reusable, handler: Handler) -> None:
        """As `at`, for events that are mostly days away, such as failures and due dates.

        They outnumber the rest, so they wait apart and keep the agenda's heap shallow.
        """
        if time < self._horizon:
            self.at(time, event, handler)
            return
        if not self._distant:
            self.at(max(self._horizon, self.minute), Reusable(), [self._bring_near])
        event.callbacks = handler
        heappush(self._distant, (time, NORMAL, next(self.serials), event))

    def _bring_near(self, event: Reusable) -> None:
        distant = self._distant
        self._horizon = distant[0][0] + _NEAR
        while distant and distant[0][0] < self._horizon:
            entry = heappop(distant)
            if not entry[3].cancelled:
                heappush(self.agenda, entry)
        if distant:
            self.at(self._horizon, event, [self._bring_near])

    def schedule(self, event: simpy.Event, priority: Any = NORMAL, delay: Any = 0) -> None:
        if not delay >= 0:  # SimPy itself accepts NaN, which ruins the order of all events.
            raise ValueError(f"a delay must be zero or more minutes, got {delay}")
        super().schedule(event, priority, delay)

    def run(self, until: Any = None) -> None:
        raise RuntimeError("run the Simulation, not its clock: only it starts lots on idle tools")

    def _start_process(self, generator: Generator[simpy.Event, Any, Any]) -> simpy.Process:
        process = simpy.Process(self, generator)
        self._processes = [*(p for p in self._processes if p.is_alive), process]
        return process

    def __getstate__(self) -> dict[str, Any]:
        foreign = any(not isinstance(entry[3], Reusable) for entry in self.agenda)
        if foreign or any(process.is_alive for process in self._processes):
            raise TypeError(
                "a fab with SimPy processes or events of your own cannot be copied or pickled; "
                "schedule_outage and release do the usual jobs and can be"
            )
        kept = {name: getattr(self, name) for name in ("minute", "agenda", "_distant", "_horizon")}
        return kept | {"serials": next(self.serials)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Clock.__init__(self)
        for name, value in (state | {"serials": itertools.count(state["serials"])}).items():
            setattr(self, name, value)
        self._queue, self._eid = self.agenda, self.serials

"""A decision that can look into the running fab that it came from."""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fabdispatch.decision import Decision, Schema
from fabdispatch.envs.fab.columns import LOOKAHEAD
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.errors import InputError


class _Running(Protocol):
    floor: Floor
    choices: int

    def decision(self, features: str, rows: np.ndarray | None) -> Decision: ...


class GroupState(NamedTuple):
    """A tool group at the moment of a decision. `queue_load` is in hours for each tool."""

    tools: int
    idle_tools: int
    tools_out: int
    lots_waiting: int
    queue_load: float


class FabDecision(Decision):
    """Until its choice is made, it fetches look-ahead columns when asked, and shows the fab."""

    __slots__ = ("_choice", "_rows", "_simulation", "_wider")

    def __init__(
        self,
        schema: Schema,
        status: np.ndarray,
        candidates: np.ndarray,
        draw: float,
        simulation: _Running,
        rows: np.ndarray | None,
    ) -> None:
        super().__init__(schema, status, candidates, draw)
        self._simulation, self._choice, self._rows = simulation, simulation.choices, rows
        self._wider: Decision | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy leaves the fab behind."""
        return Decision, (self.schema, self._status, self._table, self._draw)

    def _twin(self) -> Self:
        twin = object.__new__(type(self))
        for name in (*Decision.__slots__, *FabDecision.__slots__):
            setattr(twin, name, getattr(self, name))
        twin._wider = None
        return twin

    def _column_names(self) -> Collection[str]:
        return [*self.schema.places, *sorted(LOOKAHEAD)]

    def _running(self) -> _Running:
        if self._simulation.choices != self._choice:
            raise InputError(
                "this decision has been made, and the fab has moved on; read it before the choice, "
                'or ask for `features="lookahead"`'
            )
        return self._simulation

    def including(self, columns: Collection[str]) -> Decision:
        if LOOKAHEAD.isdisjoint(columns) or "step_time" in self.schema.places:
            return self
        if self._wider is None:
            wider = self._running().decision("lookahead", self._rows)
            self._wider = wider._in_float32() if self._table.dtype == np.float32 else wider
        return self._wider

    @property
    def lots_at_steps(self) -> dict[str, np.ndarray]:
        """For each lot type, the lots travelling to, waiting at or processed at each step."""
        floor = self._running().floor
        fab = floor.layout.fab
        counts = [np.zeros(len(fab.routes[lots.route]), int) for lots in fab.lot_types.values()]
        numbers = floor.layout.route_steps["number"].tolist()
        for lot in floor.lots.values():
            counts[lot.lot_type][numbers[lot.stage.index]] += 1
        return dict(zip(fab.lot_types, counts, strict=True))

    @property
    def groups(self) -> dict[str, GroupState]:
        """Each tool group's state, by name."""
        floor = self._running().floor
        return {
            group.name: GroupState(
                len(group.tools), len(group.idle), group.tools_out, len(group.waiting), load
            )
            for group, load in zip(floor.groups, floor.loads, strict=True)
        }

"""Release control: lots wait outside the fab while too many lots, or too much work, are inside.

A held lot keeps its release time and due date, and counts as waiting. So holding it back is a
gain only if the fab is quicker for it.
"""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

from fabdispatch.datasets.fab.model import MAX_LOTS
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.entities import Lot
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.errors import InputError

_TICKS_AN_HOUR = 3_600_000  # Work is summed in whole numbers, so that rounding cannot build up.


class ReleaseControl:
    """Lets held lots in, by priority and then by age, while the fab's content is under `limit`.

    The content is the sum of `amounts` at the stage of each lot inside. The control puts itself
    between the floor and its releases and finishes, so a fab without one pays nothing.
    """

    def __init__(self, floor: Floor, amounts: Sequence[int], limit: int) -> None:
        if floor.gate != floor.enter:
            raise InputError("this fab has a release control already")
        self.floor = floor
        self.amounts = amounts
        self.limit = limit
        self.content = self._amount(floor.lots.values())
        self._order: list[tuple[float, int]] = []
        self._finish = floor.on_finish[0]
        floor.on_finish[0], floor.gate = self._finish_and_let_in, self._hold

    def _amount(self, lots: Iterable[Lot]) -> int:
        return sum(self.amounts[lot.stage.index] for lot in lots if lot.number in self.floor.lots)

    def _hold(self, lot: Lot) -> None:
        floor = self.floor
        if len(floor.held) >= MAX_LOTS:
            raise InputError(f"{MAX_LOTS:,} lots are held back, which is the limit; let more in")
        floor.held[lot.number] = lot
        floor.waiting.add(lot.weight, floor.now)
        floor.held_lots.add(1, floor.now)
        heappush(self._order, (-floor.layout.lot_types[lot.lot_type].priority, lot.number))
        self._let_in()

    def _finish_and_let_in(self, lot: Lot) -> None:
        batch = lot, *lot.mates
        self.content -= self._amount(batch)
        self._finish(lot)
        self.content += self._amount(batch)
        self._let_in()

    def _let_in(self) -> None:
        floor = self.floor
        while self._order and self.content < self.limit:
            _, number = heappop(self._order)
            lot = floor.held.pop(number)
            floor.waiting.add(-lot.weight, floor.now)
            floor.held_lots.add(-1, floor.now)
            floor.enter(lot)
            self.content += self._amount([lot])


def limit_wip(simulation: Simulation, lots: int) -> None:
    """From now on, let a lot in only while fewer than `lots` are inside (CONWIP).

    Args:
        simulation: A running fab.
        lots: The limit.
    """
    ReleaseControl(simulation.floor, [1] * len(simulation.layout.stages), lots)


def limit_workload(simulation: Simulation, hours: float) -> None:
    """From now on, let a lot in only while the bottleneck's workload is under `hours`.

    The workload is the mean work that the lots inside still have for each of its tools. A step
    counts until it ends, a sampled one by its chance, and rework once it has been called for.

    Args:
        simulation: A running fab.
        hours: The limit.
    """
    layout = simulation.layout
    numbers, chances = (layout.route_steps[name].tolist() for name in ("number", "sampling"))
    amounts, later = [0] * len(layout.stages), 0.0
    for stage in reversed(layout.stages):
        here = stage.load if stage.group == layout.bottleneck else 0.0
        amounts[stage.index] = round((here + later) * _TICKS_AN_HOUR)
        # The stage before a route's first is the last of another route.
        later = later + chances[stage.index] * here if numbers[stage.index] else 0.0
    ReleaseControl(simulation.floor, amounts, max(round(hours * _TICKS_AN_HOUR), 1))

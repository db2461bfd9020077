"""Where every lot is, in flat arrays that compiled code can read."""

from array import array
from collections.abc import Iterable, Sequence

from fabdispatch.envs.fab.sim.entities import Lot

VACANT = -1


class Census:
    """Each lot has a slot, which a later lot takes over once it has left.

    `bindings` gives for each stage the earlier stage that decides the next dedicated tool, or -1.
    """

    __slots__ = ("_bindings", "_vacant", "next_tools", "stages")

    def __init__(self, lots: Iterable[Lot], bindings: Sequence[int]) -> None:
        self.stages = array("q")  # That the lot is travelling to, waiting at or processed at.
        self.next_tools = array("q")  # The next tool that the lot is bound to, or -1.
        self._vacant: list[int] = []
        self._bindings = bindings
        for lot in lots:
            self.place(lot)

    def place(self, lot: Lot) -> None:
        """Note that the lot has entered the fab, or is on its way to another stage."""
        if lot.slot < 0:
            self._enter(lot)
        self.stages[lot.slot] = index = lot.stage.index
        if lot.dedication:
            lot.next_tool = lot.dedication.get(self._bindings[index], -1)
            self.next_tools[lot.slot] = lot.next_tool

    def _enter(self, lot: Lot) -> None:
        if self._vacant:
            lot.slot = self._vacant.pop()
        else:
            lot.slot = len(self.stages)
            self.stages.append(VACANT)
            self.next_tools.append(-1)

    def remove(self, lot: Lot) -> None:
        if lot.slot >= 0:  # A lot that skips every step never enters.
            self.stages[lot.slot], self.next_tools[lot.slot] = VACANT, -1
            self._vacant.append(lot.slot)

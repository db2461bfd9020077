"""A picture of the fab now: one line for each tool group, with its tools and its queue."""

import math

import numpy as np
from PIL import Image, ImageDraw

from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.entities import Group, Tool

COLOURS = {
    "processing": "#009e73",
    "setup": "#e69f00",
    "down": "#d55e00",
    "maintenance": "#cc79a7",
    "idle": "#dddddd",
}
LOT_COLOURS = {"lot": "#0072b2", "hot lot": "#000000"}
_LINE, _WIDTH, _TOP, _LINES = 20, 640, 48, 36
_TOOLS_AT, _QUEUE_AT, _ROOM = 130, 330, 270


def _state(tool: Tool, now: float) -> str:
    if tool.out:
        return tool.out
    if any(job.ready > now for job in tool.jobs):
        return "setup"
    return "processing" if tool.free_at > now else "idle"


def draw_floor(simulation: Simulation) -> np.ndarray:
    floor = simulation.floor
    panels = math.ceil(len(floor.groups) / _LINES)
    height = _TOP + _LINE * math.ceil(len(floor.groups) / panels) + 8
    image = Image.new("RGB", (_WIDTH * panels, height), "white")
    pen = ImageDraw.Draw(image)
    title = f"{simulation.layout.fab.name}, day {simulation.day:.2f}: {len(floor.lots)} lots"
    pen.text((8, 6), title, "black")
    for place, (label, colour) in enumerate((COLOURS | LOT_COLOURS).items()):
        pen.rectangle((8 + 88 * place, 26, 18 + 88 * place, 36), colour)
        pen.text((22 + 88 * place, 25), label, "black")
    for group in floor.groups:
        line, panel = divmod(group.number, panels)
        _draw_group(pen, simulation, group, panel * _WIDTH, _TOP + line * _LINE)
    return np.array(image)


def _draw_group(
    pen: ImageDraw.ImageDraw, simulation: Simulation, group: Group, x: int, y: int
) -> None:
    pen.text((x + 8, y + 1), group.name[:20], "black")
    pitch = min(18, (_QUEUE_AT - _TOOLS_AT - 10) / len(group.tools))
    for place, tool in enumerate(group.tools):
        left = x + _TOOLS_AT + place * pitch
        box = (left, y, left + pitch * 0.8, y + 14)
        outline = "black" if tool is simulation.tool else None
        pen.rectangle(box, COLOURS[_state(tool, simulation.floor.now)], outline, width=2)
    pitch = min(7, _ROOM / max(len(group.waiting), 1))
    for place, lot in enumerate(group.waiting):
        left = x + _QUEUE_AT + place * pitch
        colour = LOT_COLOURS["hot lot" if lot.stage.hot else "lot"]
        pen.rectangle((left, y + 3, left + pitch * 0.6, y + 11), colour)
    if group.waiting:
        pen.text(
            (x + _QUEUE_AT + len(group.waiting) * pitch + 4, y + 1),
            str(len(group.waiting)),
            "black",
        )

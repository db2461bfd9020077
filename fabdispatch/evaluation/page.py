"""A self-contained HTML page of headings, text, tables and plots. All text is escaped."""

import base64
import io
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from fabdispatch._util.files import PathLike, replacing

_STYLE: Any = {
    "text.parse_math": False,  # A "$" in a user's name stays a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
}


def render_plot(draw: Callable[[Figure], None], height: float) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, height), dpi=120, layout="constrained")
        draw(figure)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png")
    return buffer.getvalue()


class Page:
    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[tuple[str, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append(("heading", text))

    def text(self, text: str) -> None:
        self._blocks.append(("text", text))

    def lead(self, text: str) -> None:
        """A paragraph in large type."""
        self._blocks.append(("lead", text))

    def note(self, text: str) -> None:
        self._blocks.append(("note", text))

    def table(self, rows: Sequence[Sequence[str]], folded_under: str = "") -> None:
        """The first row is the header."""
        self._blocks.append(("table", {"rows": rows, "summary": folded_under}))

    def plot(self, description: str, draw: Callable[[Figure], None], height: float = 3.5) -> None:
        image = base64.b64encode(render_plot(draw, height)).decode()
        self._blocks.append(("plot", {"image": image, "description": description}))

    def write(self, path: PathLike) -> None:
        source = files(__package__).joinpath("page.html").read_text("utf-8")
        html = jinja2.Template(source, autoescape=True).render(
            title=self.title, blocks=self._blocks
        )
        with replacing(path) as temporary:
            temporary.write_text(html, "utf-8")

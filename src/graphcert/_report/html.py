"""Templates and figures, in which users' text stays text."""

import base64
import hashlib
import io
import warnings
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphcert._errors import warn
from graphcert._report.grids import budget_words, capitalised
from graphcert._text import one_line, percent, printable
from graphcert._wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIGURE_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "graphcert",
    "font.sans-serif": ["Liberation Sans", "Arial", "Helvetica", "DejaVu Sans"],
    "font.size": 11,
    "axes.edgecolor": "#98a2b3",
    "axes.labelcolor": "#344054",
    "xtick.color": "#667085",
    "ytick.color": "#667085",
}


class Plot(NamedTuple):
    image: str | None
    title: str
    caption: str


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("graphcert._report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Control characters are spelt out, as are the lone surrogates that UTF-8 cannot hold.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    made.filters.update(percent=percent, line=one_line, thousands="{:,}".format, words=budget_words)
    made.filters.update(capitalised=capitalised, counted=counted)
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return made


def render(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)


def asset(name: str) -> str:
    loader = environment().loader
    assert loader
    return loader.get_source(environment(), name)[0]


def scripted() -> dict[str, str]:
    """The pages' script, with the hash by which their policy admits it and no other."""
    script = asset("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": script, "script_hash": digest}


def figure(draw: Callable[["Axes"], None]) -> str | None:
    """A plot as the address of an SVG image. One that fails must not cost the rest of the page."""
    from matplotlib import style
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    svg = io.BytesIO()
    try:
        with style.context(["default", _FIGURE_STYLE]), warnings.catch_warnings():
            # The browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            layout = ConstrainedLayoutEngine()
            plot = Figure(figsize=(5.0, 3.8), layout=layout)
            FigureCanvasSVG(plot)  # So that the layout measures text as the SVG sets it.
            draw(plot.add_subplot())
            # With a layout still to do, `savefig` would draw everything twice.
            layout.execute(plot)
            plot.set_layout_engine(None)
            plot.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    except Exception as error:
        warn(f"A plot is missing from the report, since drawing it failed: {error!r}")
        return None
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

"""Results as one HTML page that needs no network and runs no script."""

import base64
from collections.abc import Callable, Iterable
from functools import cache
from typing import get_args

import nh3
from jinja2 import Environment, PackageLoader, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup

from shufflecheck_reports.schema import Block, Plot, Results, Verdict
from shufflecheck_reports.text import number

_MATH_TAGS = (
    "math mrow mi mn mo mtext mspace mfrac msqrt mroot msub msup msubsup munder mover munderover mstyle mtable mtr mtd"
)
_MATH_ATTRIBUTES = "display displaystyle stretchy fence form mathvariant width accent lspace rspace"


def mathml(latex: str) -> Markup:
    """The LaTeX may come from a file that anyone wrote, so only MathML's own elements get through."""
    try:
        converted = convert(latex)
    except Exception:
        return Markup("<code>{}</code>").format(latex)
    return Markup(nh3.clean(converted, tags=set(_MATH_TAGS.split()), attributes={"*": set(_MATH_ATTRIBUTES.split())}))


def _data_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("shufflecheck_reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, mathml=mathml, data_url=_data_url)
    environment.globals["verdicts"] = get_args(Verdict)
    return environment


def render_page(results: Results, svg: Callable[[Plot], bytes]) -> str:
    return _templates().get_template("page.html").render(results=results, svg=svg)


def render_blocks(blocks: Iterable[Block]) -> str:
    """A fragment with styles of its own, for a notebook."""
    from shufflecheck_reports.figures import render

    return _templates().get_template("fragment.html").render(blocks=blocks, svg=lambda plot: render(plot, ("svg",))[0])

"""LaTeX as MathML that fits a narrow page.

Browsers do not break a formula across lines. So a formula is cut into pieces before its relations and signs, and the
page wraps the pieces like words. A piece that cannot be cut, such as a fraction, carries an estimate of its width, by
which the page shrinks it if it must.
"""

import itertools
from collections.abc import Iterator
from html import unescape
from xml.etree.ElementTree import Element, tostring

import nh3
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_TAGS = "mrow mi mn mo mtext mspace mfrac msqrt mroot msub msup msubsup munder mover munderover mstyle mtable mtr mtd"
_ATTRIBUTES = "displaystyle stretchy fence form mathvariant width accent lspace rspace minsize maxsize linethickness"
_RELATIONS = frozenset("=<>≤≥≠←→⪰⪯≽≼∈≔")
_SIGNS = frozenset("+−±")
_BEFORE_AN_OPERAND = (*_RELATIONS, *_SIGNS, "(", "[", "{", ",")
_SCRIPTS = ("msub", "msup", "msubsup")
_LIMITS = ("munder", "mover", "munderover")
_SCRIPT_SCALE = 0.75
_WIDEST_PIECE = 15.0
"""In ems. A telephone shows about 19."""


def _text(element: Element) -> str:
    return unescape(element.text or "")


def _letter_width(letter: str) -> float:
    if letter in "MW":
        return 1.15
    return 0.9 if letter.isupper() or letter in "mw" else 0.6


def _width(element: Element) -> float:
    """In ems, on the generous side."""
    widths = [_width(child) for child in element]
    if element.tag == "mfrac" or element.tag in _LIMITS or element.tag == "mtable":
        return max(widths, default=0) + 0.3
    if element.tag in _SCRIPTS and widths:
        return widths[0] + _SCRIPT_SCALE * max(widths[1:], default=0)
    if element.tag in ("msqrt", "mroot"):
        return sum(widths) + 1.1
    if element.tag == "mspace":
        return 1.0 if _is_gap(element) else 0.3
    text = _text(element)
    if text in _RELATIONS or text in _SIGNS or text in ("∑", "∏"):
        return 1.5
    if element.tag == "mo":
        return 0.5 * len(text) + 0.2
    return sum(widths) + sum(map(_letter_width, text))


def _is_gap(element: Element) -> bool:
    return element.tag == "mspace" and element.get("width") in ("1em", "2em")


def _flattened(element: Element) -> Iterator[Element]:
    """The elements of one line, with any group opened that is too wide to stay whole."""
    group = element.tag in ("math", "mrow", "mstyle")
    if element.tag == "math" or (group and _width(element) > _WIDEST_PIECE):
        for child in element:
            if child.get("stretchy") == "true" and any(part.tag == "mfrac" for part in element.iter()):
                # It loses sight of what it encloses, so it is given the height of a fraction.
                child.set("minsize", "2.2em")
            yield from _flattened(child)
    else:
        yield element


def _pieces(root: Element) -> list[list[Element]]:
    pieces: list[list[Element]] = [[]]
    for element in _flattened(root):
        last, text = pieces[-1], _text(element)
        after_operand = bool(last) and _text(last[-1]) not in _BEFORE_AN_OPERAND
        joint = after_operand and (text in _RELATIONS or text in _SIGNS)
        crowded = bool(last) and sum(map(_width, [*last, element])) > _WIDEST_PIECE and element.tag != "mo"
        if joint:
            # At the start of a piece a sign would be spaced as a prefix.
            element.set("form", "infix")
        # A short left side stays with its relation.
        short = text in _RELATIONS and sum(map(_width, last)) < 3
        if (joint and not short) or crowded or (last and _is_gap(last[-1])):
            pieces.append([])
        pieces[-1].append(element)
    return pieces


def _repair(root: Element) -> None:
    """Mends what browsers would show differently from TeX."""
    for element in root.iter():
        if element.tag in _SCRIPTS and len(element) and _text(element[0]) in ("∑", "∏", "max", "min"):
            element.tag = _LIMITS[_SCRIPTS.index(element.tag)]
        if element.tag == "mo" and _text(element) in tuple("∇‖/|()[]{}"):
            element.attrib |= {"lspace": "0", "rspace": "0"}
        if element.tag == "mi" and _text(element) in tuple("ΓΔΘΛΞΠΣΦΨΩ"):
            element.set("mathvariant", "normal")
        for before, child in itertools.pairwise(element):
            if _text(child) in _SIGNS and _text(before) in _BEFORE_AN_OPERAND:
                child.set("form", "prefix")
        # The converter leaves characters as references, which would be escaped a second time.
        element.text = _text(element) or None


def _piece(elements: list[Element]) -> Markup:
    source = "".join(tostring(element, encoding="unicode", short_empty_elements=False) for element in elements)
    # The LaTeX may come from a file that anyone wrote, so only MathML's own elements get through.
    clean = nh3.clean(
        f'<math displaystyle="true"><mrow>{source}</mrow></math>',
        tags={"math", *_TAGS.split()},
        attributes={"*": set(_ATTRIBUTES.split())},
    )
    return Markup('<span style="--ems: {:.1f}">{}</span>').format(max(sum(map(_width, elements)), 1), Markup(clean))


def mathml(latex: str) -> Markup:
    try:
        root = convert_to_element(latex)
    except Exception:
        return Markup("<code>{}</code>").format(latex)
    _repair(root)
    return Markup().join(map(_piece, _pieces(root)))

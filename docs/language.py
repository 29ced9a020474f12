"""Writes language.md from the language's own tables: `python docs/language.py`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from shufflecheck.language.assumptions import named_assumptions
from shufflecheck.language.orders import ORDER_KINDS
from shufflecheck.language.parameters import PARAMETERS
from shufflecheck.language.quantities import QUANTITIES, abbreviations
from shufflecheck.language.schedules import CLASSES, PROFILES
from shufflecheck.language.words import FUNCTIONS, OPERATORS, ORACLES
from shufflecheck.library.methods import BUILT_IN
from shufflecheck.typesetting import spell

PAGE = Path(__file__).with_suffix(".md")


def code(*texts: str | None) -> str:
    return "; ".join(f"`{text}`" for text in texts if text)


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (columns, ["---"] * len(columns), *rows))


def assumptions(game: bool) -> str:
    rows = [
        (code(one.name), one.meaning, code(*one.constants), code(*one.inequalities))
        for one in named_assumptions(game).values()
    ]
    return table(["in a game" if game else "assumption", "meaning", "constants", "written out"], rows)


def oracles(game: bool) -> str:
    words = [word for word in ORACLES if bool(word.game) == game and not word.name.startswith("batch")]
    return table(["in a game" if game else "word", "meaning"], [(code(word.spelling), word.meaning) for word in words])


def default(name: str) -> str:
    parameter = PARAMETERS[name]
    special = {"eta": "the largest allowed, or 1/L", "r": "the smallest allowed, or 1", "t": "every t within the run"}
    if name in special or parameter.default is None:
        return special.get(name, "")
    return str(parameter.default) + ("·L" if parameter.scaling == 1 and name != "L" else "")


def page() -> str:
    [(gap, gap_is)], [(potential, potential_is)] = (
        abbreviations(False, False).items(),
        abbreviations(True, False).items(),
    )
    methods = [
        (
            code(name),
            code(*(f"{k} = {v}" for k, v in keys.get("start", {}).items())),
            code(*keys["step"]),
            code(*keys.get("end_epoch", ())),
        )
        for name, keys in BUILT_IN.items()
    ]
    schedules = [
        (code(name), code(f"gamma*{spell(profile.expr)}".replace("*1*", "*").removesuffix("*1")))
        for name, profile in PROFILES.items()
    ]
    parts = [
        "# The language",
        "These are all the words of a [claim file](claims.md), which defines the terms used here. "
        "[language.py](language.py) writes this page from the tables that the parser itself uses.",
        "## Functions",
        "Each acts on every coordinate of a vector. `Rational(a, b)` is `a/b`.",
        table(["function", "meaning"], [(code(word.spelling), word.meaning) for word in (*OPERATORS, *FUNCTIONS)]),
        "## Oracles",
        "An *oracle* is a word whose value comes from the problem, the steps or the run.",
        oracles(game=False),
        oracles(game=True),
        "## Parameters",
        "Values are chosen in this order, with a claim's own parameters just before `beta`. A default gives way to the "
        "requirements. On a given problem, the constants are the best that are certified for it.",
        table(
            ["name", "meaning", "values", "default"],
            [(code(p.name), p.meaning, p.domain.words, default(p.name)) for p in PARAMETERS.values()],
        ),
        "## Assumptions",
        f"Here {code(gap)} is {code(gap_is)}, plus `psi(v)` with a regulariser, and {code(potential)} is "
        f"{code(potential_is)}. At a kink of a convex function, the gradient is one fixed choice of subgradient.",
        assumptions(game=False),
        assumptions(game=True),
        "## Quantities",
        table(
            ["name", "meaning", "written out", "in a game"],
            [(code(q.name), q.meaning, code(q.minimisation), code(q.game)) for q in QUANTITIES.values()],
        ),
        "## Orders",
        "Under a random order a claim bounds an expectation. Under `fixed` and `any` it speaks of every such order. "
        "`flip-flop` draws a fresh permutation for every second epoch.",
        table(["name", "meaning"], [(code(kind.name), kind.meaning) for kind in ORDER_KINDS.values()]),
        "## Schedules",
        "A named schedule gives `eta(t)`, or `lr(t)` if the clock counts steps. The cosine schedule needs T ≥ 2. "
        "The option `--eta` sets `eta(1)`, and so fixes `gamma`. Under `constant`, a claim names that step `eta`, and "
        "[`gamma` needs a `let`](claims.md#steps).",
        table(["name", "step at tick t"], [*schedules, *((code(name), meaning) for name, meaning in CLASSES.items())]),
        "## Methods",
        "`smg` and `ssmg` are Algorithms 1 and 2 of Tran, Nguyen and Tran-Dinh. With `adam`, `beta` is 0.9.",
        table(["name", "start", "step", "end_epoch"], methods),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

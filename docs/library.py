"""Writes library.md, and a page for each claim of the library, from the results of a run:

shufflecheck verify --library --out site && python docs/library.py site/results.json"""

import sys
from pathlib import Path

from shufflecheck import falsify, load_claim, load_results, prove, replay
from shufflecheck.library import known_errors, published, sharper
from shufflecheck.library.claims import library_files
from shufflecheck.typesetting.reading import reading
from shufflecheck_reports.text import number

DOCS = Path(__file__).parent
INTRODUCTION = """# The library

Each claim below runs by name, as in `shufflecheck prove saga`, and has a page with its setting, statement and source.
`nox -s verify -- --library` checks the theorems again, and [library.py](library.py) writes these pages from that run.

The statements are model-written. Each page says what had to be restated, and which text was opened: that is often
somebody's account of a paper and not the paper. Open the paper before you cite a constant.

The *tightness* of a claim is the largest value/bound that a short search reached on a real function. At 1 the bound
is attained, to four digits, and the true worst case may lie above the figure given. A bound on the last iterate is
often attained by a step so small that nothing moves, which says nothing about its rate. For a known error, the figure
is that of its stored counterexample."""


def page(name: str, verdict: str, tightness: str) -> str:
    claim = load_claim(name)
    read = reading(claim)
    named = [f"assume {name}" for name in claim.assume]
    written = [f"assume {line}" for line in dict.fromkeys(one.text for one in claim.written_out)]
    method = [] if isinstance(claim.text.method, str) else [f"{line.label}: {line.typed}" for line in read.method]
    lines = [*method, *named, *written, *(f"let {line.typed}" for line in read.definitions)]
    lines += [*(f"if {line.typed}" for line in read.requirements), f"then {read.conclusion.typed}"]
    file = library_files()[name].relative_to(DOCS.parent).as_posix()
    parts = [
        f"# {claim.title}",
        f"**Setting.** {claim.text.about}".replace("*", "\\*").replace("\\*\\*Setting.\\*\\*", "**Setting.**"),
        f"**Statement.** {read.setting}{' The conclusion holds for every t ≥ 0.' * claim.lemma}",
        "```text\n" + "\n".join(lines) + "\n```",
        f"The claim is [`{name}`](../../{file}), and `shufflecheck show {name}` defines each symbol.",
        f"**Source.** {claim.text.source.rstrip('.')}.",
        f"**Verdict.** {verdict}.",
        f"**Tightness.** {tightness}.",
    ]
    return "\n\n".join(parts) + "\n"


def four_digits(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.4g}"


def stored_error(name: str) -> tuple[str, str]:
    """The verdict and the ratio of the counterexample that lies beside a known error."""
    stored = replay(library_files()[name].with_suffix(".json"))
    return "Refuted, by the counterexample that is stored beside the claim", number(stored.ratio)


def sharper_form(name: str) -> tuple[str, str]:
    """A report shows these beside the papers' theorems, and does not search them."""
    assert prove(name).verdict == "proved"
    return "Proved as a whole", four_digits(falsify(name, rounds=4).ratio)


def main(results: Path) -> None:
    theorems = {theorem.name: theorem for theorem in load_results(results).theorems}
    index = [INTRODUCTION]
    groups = {"Published theorems and lemmas": published(), "Sharper theorems, which are this project's": sharper()}
    (DOCS / "library").mkdir(exist_ok=True)
    for heading, names in (groups | {"Known errors": known_errors()}).items():
        rows = ["| name | claim | verdict | tightness |", "| --- | --- | --- | --- |"]
        for name in names:
            if name in known_errors():
                verdict, ratio = stored_error(name)
            elif name in sharper():
                verdict, ratio = sharper_form(name)
            else:
                found = theorems[name]
                verdict = f"{found.verdict.capitalize()} {found.scope}".strip().rstrip(".")
                ratio = four_digits(found.tightness and found.tightness.ratio)
            tightness = f"The largest value/bound that was found is {ratio}" if ratio[0].isdigit() else "Not measured"
            (DOCS / "library" / f"{name}.md").write_text(page(name, verdict, tightness), encoding="utf-8")
            word = verdict.split()[0].rstrip(",").lower()
            rows.append(f"| [{name}](library/{name}.md) | {load_claim(name).title} | {word} | {ratio} |")
        index += [f"## {heading}", "\n".join(rows)]
    (DOCS / "library.md").write_text("\n\n".join(index) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""From what was found about each claim to its part of the report, with the files that a reader can take away."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from shufflecheck.checks.result import CheckResult
from shufflecheck.files import digest, safe_name
from shufflecheck.library import Claim, claim_toml
from shufflecheck.search.mutants import Mutant
from shufflecheck.suite.cells import Attempt, Searched, searched
from shufflecheck.suite.summary import Findings, opening
from shufflecheck.typesetting import statement, terms_latex, text_latex, theorem_latex
from shufflecheck_problems.rational import round_down, round_up
from shufflecheck_reports.schema import Block, Code, Figure, Results, Row, Section, Text, Theorem, Variant

if TYPE_CHECKING:
    from shufflecheck.search.result import SearchResult

Attachments: TypeAlias = dict[str, str]
_LONGEST_PASTE = 3000


def _replay_command(path: str, text: str) -> Code:
    """A short file stands in the command itself, so that the page alone is enough."""
    line = json.dumps(json.loads(text), separators=(", ", ":"))
    if len(line) > _LONGEST_PASTE:
        label = "To re-check it, download it and run this in the same folder:"
        return Code(label=label, text=shlex.join(["shufflecheck", "replay", path.rpartition("/")[2]]))
    label = "To re-check it, paste this into a shell. It needs no file."
    return Code(label=label, text=f"shufflecheck replay /dev/stdin <<'END'\n{line}\nEND")


def _named(blocks: list[Block], name: str) -> list[Block]:
    """A figure's title, which is also its file's name, says which claim it is about."""
    return [
        block.model_copy(update={"title": f"{name}: {block.title}"})
        if isinstance(block, Figure) and not block.title.startswith(f"{name} ")
        else block
        for block in blocks
    ]


def _counterexample(found: Searched, folder: str, name: str, attachments: Attachments) -> list[Block]:
    """Written out and drawn, with its file and its command."""
    assert found.counterexample is not None
    path = f"{folder}/{safe_name(name)}.json"
    attachments[path] = found.counterexample
    typeset = f"{folder}/{safe_name(name)}.tex"
    attachments[typeset] = found.latex
    saved = Text(text=f"The counterexample is {path}, and {typeset} has it for a paper.")
    return [*_named(found.blocks, name), saved, _replay_command(path, found.counterexample)]


def _change(original: Claim, mutant: Mutant) -> tuple[str, str]:
    """In words, and as the formula that they lead up to."""
    before, after = original.text, mutant.claim.text
    changed = [key for key, value in before if getattr(after, key) != value and key not in ("title", "source")]
    if changed == ["bound"]:
        return "The bound becomes", text_latex(after.bound, mutant.claim)
    if changed == ["require"]:
        added = [line for line in after.require if line not in before.require]
        dropped = [line for line in before.require if line not in after.require]
        words = "A requirement is relaxed to" if added else "Without the requirement"
        return words, r", \quad ".join(text_latex(line, original) for line in added or dropped)
    return mutant.change[:1].upper() + mutant.change[1:], ""


def _proof_files(attempt: Attempt, stem: str, attachments: Attachments) -> tuple[str, str]:
    """Attaches the certificate and the proof written out, and gives their paths."""
    assert attempt.certificate is not None
    path, written = f"{stem}.proof.json", f"{stem}.proof.tex"
    attachments[path], attachments[written] = attempt.certificate, attempt.latex
    return path, written


def _mutant(findings: Findings, mutant: Mutant, found: Searched, attachments: Attachments) -> Variant:
    name, verdict = mutant.claim.name, found.verdict
    stem = f"mutants/{safe_name(name)}"
    attachments[f"{stem}.toml"] = claim_toml(mutant.claim)
    blocks: list[Block] = [Text(text=f"The changed claim is {stem}.toml.")]
    attempt = findings.mutant_proofs.get(name, Attempt())
    if found.counterexample is not None:
        blocks += _counterexample(found, "mutants", name, attachments)
    elif attempt.certificate is not None:
        verdict = "proved"
        path, written = _proof_files(attempt, stem, attachments)
        saved = f"The certificate {path} proves it for all its parameters, and {written} writes that out."
        blocks += [Text(text=f"{saved} {attempt.caveat}".strip()), _replay_command(path, attempt.certificate)]
    else:
        blocks.append(Text(text=f"A search of {found.trials:,} instances left it open."))
        if attempt.obstacle:
            blocks.append(Text(text=f"There is no proof for all its parameters: {attempt.obstacle}."))
    words, latex = _change(findings.claim, mutant)
    return Variant(name=name, change=words, latex=latex, verdict=verdict, ratio=found.ratio, blocks=blocks)


def _mutants(findings: Findings, attachments: Attachments) -> Section:
    variants = [_mutant(findings, mutant, found, attachments) for mutant, found in findings.mutants]
    variants.sort(key=lambda variant: (variant.verdict != "refuted", variant.verdict != "proved"))
    verdicts = [variant.verdict for variant in variants]
    title = f"Mutants: {verdicts.count('refuted')} of {len(variants)} stronger forms are refuted"
    note = (
        "A mutant is the theorem with one change that is meant to make it stronger. If the mutant is refuted, then "
        "what it changes is needed. "
    )
    if "proved" in verdicts:
        title += f", and {verdicts.count('proved')} proved"
        note += "If it is proved, the changed theorem is true, though it need not imply the original. "
    note += "The others are open, and may be true."
    return Section(title=title, blocks=[Text(text=note)], variants=variants, folded=True)


def _whole(attempt: Attempt, shown: Theorem, attachments: Attachments) -> None:
    if attempt.certificate is None:
        if shown.verdict != "refuted":
            obstacle = Text(text=f"There is no proof for all its parameters: {attempt.obstacle}.")
            shown.sections.append(Section(title="Why it is not proved", blocks=[obstacle]))
        return
    path, written = _proof_files(attempt, f"proofs/{safe_name(shown.name)}", attachments)
    shown.files[path] = "The proof's certificate"
    shown.files[written] = "The proof written out, with each inequality and its weight"
    reason = (
        f"The certificate {path} proves it for every function of the class, in every dimension. "
        "It weighs inequalities that follow from the assumptions, so that they add up to the claim. "
        "The sum was checked in exact arithmetic, with no solver."
    )
    blocks: list[Block] = [Text(text=reason), _replay_command(path, attempt.certificate)]
    shown.sections.append(Section(title="Why it is true", blocks=blocks))


def _sharper(findings: Findings, attachments: Attachments) -> Section:
    variants = []
    for sharper in findings.sharper:
        form = theorem(sharper, attachments)
        blocks: list[Block] = [Text(text=sharper.claim.text.about)] if sharper.claim.text.about else []
        blocks += form.statement
        blocks += [block for section in form.sections for block in section.blocks]
        blocks.append(Text(text=f"Its files are {', '.join(form.files)}."))
        latex = _differences(findings.claim, sharper.claim)
        variants.append(Variant(name=form.name, change=form.title, latex=latex, verdict=form.verdict, blocks=blocks))
    note = "These are this project's, and not the paper's. Each line shows the bound, and what else differs."
    return Section(title="Sharper forms", blocks=[Text(text=note)], variants=variants)


def _differences(original: Claim, other: Claim) -> str:
    """The other's bound, with the requirements and definitions that the original does not have."""
    parts = [text_latex(other.text.bound, other)]
    parts += [text_latex(line, other) for line in other.text.require if line not in original.text.require]
    for name, value in other.text.let.items():
        if not isinstance(value, list | tuple) and original.text.let.get(name) != value:
            parts.append(f"{text_latex(name, other)} = {text_latex(str(value), other)}")
    return r", \quad ".join(parts)


def _searches(findings: Findings, shown: Theorem, attachments: Attachments) -> None:
    for found in findings.searches:
        if found.counterexample is not None:
            blocks = _counterexample(found, "counterexamples", shown.name, attachments)
            shown.sections.append(Section(title="Why it is false", blocks=blocks))
            shown.files[f"counterexamples/{safe_name(shown.name)}.json"] = "The counterexample"
            return
    if findings.search is None:
        return
    blocks = list(findings.search.blocks)
    if findings.moving is not None and findings.moving.ratio is not None:
        note = (
            "A bound that begins at the start's value is attained by a step so small that nothing moves. So tightness "
            "is measured by a second search, over runs in which the bound falls to half of the start's value."
        )
        blocks += [Text(text=note), *findings.moving.blocks]
    shown.sections.append(Section(title="Search: the instance that comes closest", blocks=blocks, folded=True))


def _at_fixed_parameters(findings: Findings, shown: Theorem, attachments: Attachments) -> None:
    assert findings.fixed is not None
    bracket = findings.fixed.bracket
    lower = bracket.lower and float(round_down(bracket.lower, 4))
    upper = bracket.upper and float(round_up(bracket.upper, 4))
    shown.bracket = bracket.model_copy(update={"lower": lower, "upper": upper})
    decides = bracket.verdict == "refuted" and not shown.sections
    blocks = _named(findings.fixed.section.blocks, shown.name)
    shown.sections.append(Section(title="Proofs at fixed parameters", blocks=blocks, folded=not decides))
    attachments.update(findings.fixed.files)


def _with_titled_plot(row: Row, name: str) -> Row:
    if row.plot is None:
        return row
    title = f"{name} on {row.problem}: value and bound against T"
    return row.model_copy(update={"plot": row.plot.model_copy(update={"title": title})})


def theorem(findings: Findings, attachments: Attachments) -> Theorem:
    """Adds the files that it names to `attachments`."""
    claim, worst = findings.claim, findings.worst
    path = f"claims/{safe_name(claim.name)}.toml"
    attachments[path] = claim_toml(claim)
    typeset = f"claims/{safe_name(claim.name)}.tex"
    attachments[typeset] = theorem_latex(claim)
    shown = Theorem(
        name=claim.name,
        title=claim.title,
        source=claim.text.source,
        verdict=findings.verdict,
        scope=findings.scope,
        evidence=findings.evidence,
        tightness=findings.tightness,
        ratio=None if worst is None else worst.ratio,
        statement=statement(claim),
        terms=terms_latex(claim),
        rows=[_with_titled_plot(row, claim.name) for row in findings.rows],
        files={path: "The claim", typeset: "The theorem, for a paper"},
    )
    if findings.whole is not None:
        _whole(findings.whole, shown, attachments)
    _searches(findings, shown, attachments)
    if findings.sharper:
        shown.sections.append(_sharper(findings, attachments))
    if findings.fixed is not None:
        _at_fixed_parameters(findings, shown, attachments)
    if findings.mutants:
        shown.sections.append(_mutants(findings, attachments))
    return shown


def _identity(claim: Claim) -> str:
    """Two files of one name in different folders are different claims. The digest keeps the path out of the report."""
    if not claim.path:
        return claim.name
    return f"{claim.name} {digest(str(Path(claim.path).resolve()))[:6]}"


def _single(findings: Findings, origin: str) -> Results:
    attachments: Attachments = {}
    theorems = [theorem(findings, attachments)]
    title = findings.claim.title
    return Results(title=title, origin=origin, summary=opening(theorems), theorems=theorems, attachments=attachments)


def single_check(result: CheckResult, command: str = "") -> Results:
    row = result.row(command)
    return _single(Findings(result.claim, rows=[row]), f"check {_identity(result.claim)} on {row.problem}")


def single_search(result: "SearchResult") -> Results:
    return _single(Findings(result.claim, search=searched(result)), f"falsify {_identity(result.claim)}")

"""What `prove` found about a claim as a whole, and what `replay` says of such a proof."""

from dataclasses import dataclass, replace
from pathlib import Path

from shufflecheck.display import Displayed
from shufflecheck.files import write_atomically
from shufflecheck.kernel.whole.certificate import WholeProof, cells_of_cases, restricted
from shufflecheck.language.claim import Claim
from shufflecheck.language.expr import EVERY_POINT, Call, Expr, Name, Number, Series
from shufflecheck_reports.schema import Block, Text, Verdict


@dataclass(frozen=True, repr=False)
class WholeResult(Displayed):
    claim: Claim
    verdict: Verdict
    proof: WholeProof | None = None
    """Of the whole claim, or of the largest part that was covered."""
    note: str = ""
    certificate: Path | None = None
    counterexample: Path | None = None
    refutation: str | None = None
    """The text of the counterexample's file."""
    instance: object = None
    details: tuple[Block, ...] = ()
    appendix: Path | None = None
    """The proof as a LaTeX document, if that was asked for."""

    @property
    def scope(self) -> str:
        """ "whole" if a certificate covers every value that the claim allows, and otherwise "part"."""
        return "part" if self.proof is None else self.proof.scope

    @property
    def covers(self) -> str:
        return "nothing" if self.proof is None else self.proof.covers

    @property
    def evidence(self) -> str | None:
        """The text of the counterexample or the certificate, whether or not it was written."""
        return self.refutation or (None if self.proof is None else self.proof.text())

    @property
    def latex(self) -> str | None:
        """The proof as a document for pdflatex."""
        from shufflecheck.whole.appendix import appendix

        return None if self.proof is None else appendix(self.proof)

    def with_appendix(self) -> "WholeResult":
        """Writes `latex` beside the certificate, if there is one."""
        if self.certificate is None or (latex := self.latex) is None:
            return self
        path = self.certificate.with_name(self.certificate.name.removesuffix(".proof.json") + ".tex")
        write_atomically(path, latex)
        return replace(self, appendix=path)

    def as_json(self) -> dict[str, object]:
        return {
            "claim": self.claim.name,
            "verdict": self.verdict,
            "scope": self.scope,
            "covers": self.covers,
            "certificate": self.certificate and str(self.certificate),
            "counterexample": self.counterexample and str(self.counterexample),
            "appendix": self.appendix and str(self.appendix),
            "latex": self.appendix and self.latex,
            "instance": self.instance,
            "note": self.note,
        }

    def blocks(self) -> list[Block]:
        lines = [self.note]
        if self.proof is not None:
            lines.append(f"{'Covers' if self.verdict == 'proved' else 'A part is proved:'} {self.covers}.")
        if self.certificate:
            lines.append(f"Certificate: {self.certificate}")
        if self.appendix:
            lines.append(f"Appendix: {self.appendix}")
        if self.counterexample:
            lines.append(f"Counterexample: {self.counterexample}")
        whole = " as a whole" if self.verdict == "proved" and self.scope == "whole" else ""
        heading = Text(text=f"{self.claim.name}: {self.verdict}{whole}")
        return [heading, *self.details, *(Text(text=line) for line in lines if line)]


def _is_gradient_anywhere(expr: Expr) -> bool:
    """Whether it is the norm of a gradient at a free point, a positive power of that, or a series of those."""
    match expr:
        case Series(body=body):
            return _is_gradient_anywhere(body)
        case Call(word="**", arguments=(base, Number(value=power))) if power > 0:
            return _is_gradient_anywhere(base)
        case Call(word="norm", arguments=(Call(word="grad_F" | "grad_f", arguments=(*_, Name(name=point))),)):
            return point in EVERY_POINT.values()
    return False


def if_no_function(claim: Claim) -> str:
    """A sentence to follow `proved`, for the one empty class that papers often assume."""
    growing = {"strongly-convex", "mean-strongly-convex"} & set(claim.assume)
    bounded = any(line.large.static and _is_gradient_anywhere(line.small.expr) for line in claim.inequalities)
    if growing and bounded:
        return " But no function is of its class: a strongly convex function has no bound on its gradient."
    return ""


def has_no_cell(proof: WholeProof) -> bool:
    """Whether it shows only that no parameters meet the requirements, in any of its cases."""
    parts = cells_of_cases(restricted(proof.claim, proof.restrictions), proof.cover)
    return all(cell is None for _, cell, _ in parts)


def replayed(proof: WholeProof) -> WholeResult:
    from shufflecheck.replayed import claim_lines

    checked = Text(text="\n".join(["The claim that was checked:", *claim_lines(proof.claim)]))
    if has_no_cell(proof):
        note = "No parameters meet the claim's requirements."
        return WholeResult(proof.claim, "inapplicable", note=note, details=(checked,))
    note = "Re-checked in exact arithmetic, with no solver." + if_no_function(proof.claim)
    return WholeResult(proof.claim, "proved", proof, note, details=(checked,))

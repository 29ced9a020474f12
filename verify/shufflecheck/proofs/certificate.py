"""What `replay` does with a proof at given parameters, and shows of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from shufflecheck.display import Displayed
from shufflecheck.kernel.unrolled.proof import Proof, checked_proof
from shufflecheck.kernel.unrolled.scope import covers, fixed_text, fixed_values
from shufflecheck.replayed import claim_lines
from shufflecheck_problems.rational import round_up, show
from shufflecheck_reports.schema import Block, Code, Text, Verdict

_RE_CHECKED = "The certificate re-checks in exact arithmetic"
_PROVED_AGAIN = (
    "The file has version 1, whose multipliers cannot be read. Its digest matches, and its claim was proved again at "
    "its parameters, in exact arithmetic"
)


def as_float(ceiling: Fraction) -> float:
    """A short number that is not below the ceiling."""
    return float(round_up(ceiling, 9))


@dataclass(frozen=True, repr=False)
class ReplayedProof(Displayed):
    proof: Proof
    how: str
    verdict: Verdict = "proved"

    @property
    def claim(self) -> str:
        return self.proof.statement.claim.name

    @property
    def upper(self) -> float:
        return as_float(self.proof.ceiling)

    @property
    def covers(self) -> str:
        return covers(self.proof.statement)

    def as_json(self) -> dict[str, object]:
        statement = self.proof.statement
        return {
            "verdict": self.verdict,
            "claim": self.claim,
            "upper": self.upper,
            "covers": self.covers,
            "checked": claim_lines(statement.claim),
            "parameters": {name: show(value) for name, value in fixed_values(statement).items()},
            "note": f"{self.how}.",
        }

    def blocks(self) -> list[Block]:
        return [
            Text(text=f"{self.claim}: proved only at {fixed_text(self.proof.statement)}"),
            Code(text="\n".join(claim_lines(self.proof.statement.claim))),
            Text(text=f"{self.how}: value / bound is at most {self.upper:.9g}."),
            Text(text=f"Covers: {self.covers}."),
        ]


def replay_proof(data: Mapping[str, object]) -> ReplayedProof:
    """Raises `InvalidEvidence` unless the file's claim is proved. Only a file of version 1 needs a solver."""
    if data.get("version") == 1:
        from shufflecheck.proofs.first_version import proved_again

        return ReplayedProof(proved_again(data), _PROVED_AGAIN)
    return ReplayedProof(checked_proof(data), _RE_CHECKED)

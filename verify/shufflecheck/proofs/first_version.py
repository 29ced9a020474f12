"""Proof files of version 1. Their multipliers are listed by position, so the stored claim is proved again instead."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field, StrictInt

from shufflecheck.files import validated
from shufflecheck.kernel.stored_method import FirstFormat, load_method
from shufflecheck.kernel.unrolled.proof import Proof, sealed
from shufflecheck.language.setting import Inapplicable
from shufflecheck.language.text import ClaimText
from shufflecheck.library.claims import make_claim
from shufflecheck.proofs.lemmas import epoch_lemma
from shufflecheck.proofs.size import refuse_if_large
from shufflecheck.proofs.statement import Epochs, make_question
from shufflecheck.proofs.trials import first_proof
from shufflecheck_problems.errors import InputError, InvalidEvidence


class _File(BaseModel):
    name: str
    claim: ClaimText
    method: FirstFormat | None = None
    n: StrictInt
    epochs: StrictInt | Literal["all"]
    schedule: str
    steps: dict[Literal["eta", "lam", "rho"], str] = Field(min_length=3)
    parameters: dict[str, str]
    descent: dict[str, str] = {}
    """The weights of an epoch inequality, whose noise term is the claim's bound."""


def proved_again(data: Mapping[str, object]) -> Proof:
    """Raises `InvalidEvidence` if the file was edited, or if its claim is not proved at its parameters."""
    try:
        file = validated(_File, data)
        if sealed(data) != data:
            raise InputError("the file was changed after it was written: its sha256 does not match")
    except InputError as error:
        raise InvalidEvidence(f"the proof does not re-check: {error}") from None
    try:
        claim = make_claim(file.claim.model_dump(), file.name, method=load_method(file.method))
        epochs: Epochs = file.epochs
        if file.descent:
            claim, epochs = epoch_lemma(claim, file.descent, file.claim.bound, file.name), "all"
        refuse_if_large(claim, file.n, epochs)
        settings = {**file.parameters, **{str(name): value for name, value in file.steps.items()}}
        ceiling = first_proof(make_question(claim, file.n, epochs, settings | {"schedule": file.schedule}).statement)
    except (InputError, Inapplicable) as error:
        reason = str(error)
    else:
        if ceiling.proof is not None:
            return ceiling.proof
        reason = ceiling.obstacle or f"its ceiling on value / bound is {float(ceiling.value or 1):.6g}"
    raise InvalidEvidence(f"the proof has version 1, and is wrong: its claim cannot be proved again, since {reason}")

"""`replay`: re-check a stored counterexample or proof from scratch."""

from pathlib import Path
from typing import TYPE_CHECKING

from shufflecheck.files import naming, read_stored

if TYPE_CHECKING:
    from shufflecheck.checks.sampled_counterexample import ReplayedSample
    from shufflecheck.proofs.certificate import ReplayedProof
    from shufflecheck.replayed import ReplayedCounterexample
    from shufflecheck.whole.result import WholeResult


def replay(file: Path | str) -> "ReplayedCounterexample | ReplayedSample | ReplayedProof | WholeResult":
    """Raises `InvalidEvidence` if it does not re-check."""
    with naming(Path(file)):
        formats = ("shufflecheck-counterexample", "shufflecheck-proof", "shufflecheck-whole-proof")
        data = read_stored(Path(file), formats, "this is neither a counterexample nor a proof", latest=2)
    if data["format"] == "shufflecheck-whole-proof":
        from shufflecheck.kernel.whole.certificate import replay_whole_proof
        from shufflecheck.whole.result import replayed

        return replayed(replay_whole_proof(data))
    if data["format"] == "shufflecheck-proof":
        from shufflecheck.proofs.certificate import replay_proof

        return replay_proof(data)
    if data.get("engine") == "sampled":
        from shufflecheck.checks.sampled_counterexample import replay_sampled

        return replay_sampled(data)
    from shufflecheck.kernel.counterexample_file import replay_counterexample
    from shufflecheck.replayed import ReplayedCounterexample

    return ReplayedCounterexample(replay_counterexample(data))

"""What a proof of a claim for all its parameters rests on. `shufflecheck.whole` says how the parts fit."""

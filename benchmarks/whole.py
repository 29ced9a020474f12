"""The processor time of a proof for all parameters, of its replay, and the size of its certificate.

python benchmarks/whole.py [CLAIM ...]"""

import json
import sys
import time

from shufflecheck.kernel.whole.certificate import replay_whole_proof
from shufflecheck.library import built_in_claims, load_claim, published
from shufflecheck.whole.covering import find_proof
from shufflecheck.whole.elimination import NoProof

EFFORT = 20


def row(name: str) -> str:
    claim, began = load_claim(name), time.process_time()
    try:
        text = find_proof(claim, effort=EFFORT).text()
    except NoProof as obstacle:
        return f"| `{claim.name}` | not proved: {obstacle} | | |"
    found = time.process_time()
    replay_whole_proof(json.loads(text))
    replayed = time.process_time()
    return f"| `{claim.name}` | {found - began:.1f} | {replayed - found:.2f} | {len(text.encode()) / 1000:.0f} |"


if __name__ == "__main__":
    print("| claim | proof, s | replay, s | certificate, kB |\n| --- | --- | --- | --- |")
    for name in sys.argv[1:] or [*built_in_claims(), *published()]:
        print(row(name), flush=True)

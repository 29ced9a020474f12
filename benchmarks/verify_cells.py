"""What `verify` would take on very many cores: its serial part, and the longest cell of each stage, in CPU seconds.

Every cell runs in this one process, so the first that needs a library or a compiled loop pays for loading it."""

import tempfile
import time
from dataclasses import replace
from functools import partial

from shufflecheck import Runner, verify

stages = {}


def timed(stage, cell):
    began = time.process_time()
    try:
        return cell.work()
    finally:
        stages.setdefault(stage, []).append((time.process_time() - began, cell.label))


class Timing(Runner):
    def run(self, cells, title):
        return super().run([replace(cell, work=partial(timed, title, cell)) for cell in cells], title)


def main():
    with tempfile.TemporaryDirectory() as out:
        verify(out=out, runner=Timing(1, cache=False))
    serial = time.process_time() - sum(seconds for cells in stages.values() for seconds, _ in cells)
    for stage, cells in stages.items():
        print(f"{stage}: {len(cells)} cells, {sum(seconds for seconds, _ in cells):.1f} s")
        for seconds, name in sorted(cells, reverse=True)[:12]:
            print(f"  {seconds:4.1f}  {name}")
    longest = sum(max(cells)[0] for cells in stages.values())
    print(f"serial part {serial:.1f} + longest cells {longest:.1f} = {serial + longest:.1f} s (target: under 6)")


if __name__ == "__main__":
    main()

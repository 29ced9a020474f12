"""Signs of life, on standard error, from work that takes longer than two seconds.

The command line watches every command, so a command needs no code of its own to show that it is running. Work that
knows how far it has come says so through `progress_bar`.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

QUIET_SECONDS = 1.5
"""Python takes up to half a second to start, so the first line comes within two."""
TERMINAL_SECONDS = 0.2
LOG_SECONDS = 5.0
_CLEAR_LINE = "\r\033[K"


@dataclass(eq=False)
class _Task:
    title: str
    total: float | None
    done: float = 0.0

    def __str__(self) -> str:
        title = "".join(character for character in self.title if character.isprintable())
        if not self.total:
            return title
        return f"{title} {min(self.done / self.total, 1):.0%}"


_tasks: list[_Task] = []
_watching = threading.Lock()


def _write(text: str) -> None:
    # A closed standard error must not end the work.
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(text)
        sys.stderr.flush()


def _report(title: str, stop: threading.Event) -> None:
    """A terminal gets one line that is redrawn. A log gets a line now and then, and ever more rarely."""
    began = time.monotonic()
    terminal = sys.stderr is not None and sys.stderr.isatty()
    if stop.wait(QUIET_SECONDS):
        return
    while True:
        elapsed = time.monotonic() - began
        # The outermost task is the one whose share is the command's.
        doing = next(map(str, _tasks[:1]), "working")
        line = f"{title}: {doing}, {elapsed:.0f} s"
        if terminal:
            _write(_CLEAR_LINE + line)
            pause = TERMINAL_SECONDS
        else:
            _write(line + "\n")
            pause = max(LOG_SECONDS, min(elapsed / 4, 60))
        if stop.wait(pause):
            break
    if terminal:
        _write(_CLEAR_LINE)


@contextmanager
def watched(title: str) -> Iterator[None]:
    """Shows progress while the body runs, unless something around it does already."""
    if not _watching.acquire(blocking=False):
        yield
        return
    stop = threading.Event()
    reporter = threading.Thread(target=_report, args=(title, stop), daemon=True)
    reporter.start()
    try:
        yield
    finally:
        stop.set()
        _watching.release()
        reporter.join()


@contextmanager
def progress_bar(title: str, total: float | None = None, shown: bool = False) -> Iterator[Callable[[float], None]]:
    """Names a stage of the work, and yields a function that takes how much of `total` is done.

    The command line always shows the stage. A call from Python shows it if `shown`."""
    task = _Task(title, total)

    def advance(done: float) -> None:
        task.done = done

    _tasks.append(task)
    try:
        with watched("shufflecheck") if shown else nullcontext():
            yield advance
    finally:
        _tasks.remove(task)

"""What every command runs inside: the exit statuses, progress, and a standard output that holds only the result.

Python, and the library that reads the command line, exit with 1 when anything goes wrong. Here 1 means refuted, so a
command ends only by raising `Finished`, and every other ending gets a status of its own.
"""

import functools
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

from shufflecheck.progress import watched
from shufflecheck_problems.errors import InputError, InvalidEvidence

BAD_INPUT = 2
FAILURE = 3
INTERRUPTED = 130


class Finished(BaseException):
    """A command's result, on its way to standard output."""

    def __init__(self, text: str, status: int) -> None:
        self.text = text
        self.status = status


class Ended(BaseException):
    """A command's exit status, on its way past the library that reads the command line."""

    def __init__(self, status: int) -> None:
        self.status = status


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Whatever a user's code or a library prints goes to standard error, also from C and from child processes."""
    with os.fdopen(os.dup(1), "wb") as real_output:
        os.dup2(2, 1)
        try:
            with redirect_stdout(sys.stderr):
                yield
        finally:
            os.dup2(real_output.fileno(), 1)


def _write(stream: TextIO, text: str) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Python flushes again as it exits, and would fail again with a status of its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def _complain(text: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, text)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _complain(f"note: {message}")


def _print_result(result: Finished) -> int:
    try:
        _write(sys.stdout, result.text)
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. The verdict stands.
        pass
    except OSError as error:
        _complain(f"error: cannot write to standard output: {error.strerror}")
        return BAD_INPUT
    return result.status


def _status_of(work: Callable[[], None], name: str) -> int:
    shown_before, warnings.showwarning = warnings.showwarning, _show_warning
    # loky replaces a worker that has grown, as one does by loading the compiler. No work is lost.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs")
    try:
        with watched(f"shufflecheck {name}"), _output_to_stderr():
            work()
        raise RuntimeError(f"{name} ended without a result")
    except Finished as result:
        return _print_result(result)
    except InputError as error:
        _complain(f"error: {error}")
        return BAD_INPUT
    except SystemExit as error:
        _complain(f"error: your code called sys.exit({error.code!r}) while {name} was running")
        return BAD_INPUT
    except InvalidEvidence as error:
        _complain(f"error: {error}")
        return FAILURE
    except KeyboardInterrupt:
        _complain("interrupted")
        return INTERRUPTED
    except BaseException:
        _complain(traceback.format_exc().rstrip())
        return FAILURE
    finally:
        warnings.showwarning = shown_before


def framed(command: Callable[..., None], name: str) -> Callable[..., None]:
    """`command`, which must end with `options.finish`, as the command line runs it."""

    @functools.wraps(command)
    def run(**options: object) -> None:
        raise Ended(_status_of(functools.partial(command, **options), name))

    return run


def exit_status(app: Callable[[], object]) -> int:
    """Runs the command line."""
    # A standard stream that the shell closed would give its number to the next file that is opened.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115, PTH123
    try:
        app()
    except Ended as end:
        return end.status
    except SystemExit as end:
        # No command ran: this is --help, a mistake in the arguments, or a closed pipe under either.
        return BAD_INPUT if end.code else 0
    except OSError:
        return BAD_INPUT
    return 0

"""The errors that a user can cause, and mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause; the command line exits with 2."""


class TooLarge(InputError):
    """The request is past a stated limit."""


class Unsupported(InputError):
    """An engine cannot take this method, order or problem."""


class InvalidEvidence(Exception):
    """A stored counterexample or proof does not re-check; the command line exits with 3."""


def unknown(what: str, word: str, choices: Iterable[str]) -> InputError:
    """The error for a word that is not one of `choices`, with the likely one."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower, n=1)
    hint = f"did you mean {by_lower[close[0]]!r}?" if close else f"choose from {', '.join(by_lower.values())}"
    return InputError(f"unknown {what} {word[:80]!r}: {hint}")

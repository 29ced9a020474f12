"""pytest collects claim files as tests. This module loads in every run of pytest, so it imports little until then."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

_SIDE = re.compile(rb"^\s*(bound|quantity)\s*=", re.MULTILINE)
_SETTING = re.compile(rb"^\s*(\[method\]|(method|order|assume)\s*=)", re.MULTILINE)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("shufflecheck")
    group.addoption("--claim-seconds", type=float, default=60.0, help="Time for each new or changed claim.")
    group.addoption("--claim-rounds", type=int, help="Search this many rounds instead: repeatable.")
    group.addoption("--require-proof", action="store_true", help="Fail a claim that is not proved as a whole.")
    parser.addini("shufflecheck_claims", "Patterns of the claim files to collect.", type="args", default=["*.toml"])
    parser.addini("shufflecheck_plugins", "Python files that register methods.", type="paths", default=[])
    parser.addini(
        "shufflecheck_certificates", "Where results are kept, from each claim's folder.", default="certificates"
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimFile | None":
    if file_path.suffix != ".toml":
        return None
    named = parent.session.isinitpath(file_path)
    if not named and not any(map(file_path.match, parent.config.getini("shufflecheck_claims"))):
        return None
    # It is told by its lines and not parsed, so that a claim with a mistake fails and is not passed over.
    with file_path.open("rb") as file:
        text = file.read(2**20).replace(b"\r", b"\n").replace(b"\0", b"").replace(b"\xef\xbb\xbf", b"")
    if named or (_SIDE.search(text) and _SETTING.search(text)):
        return ClaimFile.from_parent(parent, path=file_path)
    return None


class ClaimFile(pytest.File):
    def collect(self) -> Iterator["ClaimItem"]:
        yield ClaimItem.from_parent(self, name=self.path.stem)


class ClaimItem(pytest.Item):
    def runtest(self) -> None:
        from shufflecheck.keeping import kept_verdict
        from shufflecheck.library import load_claim
        from shufflecheck.plugins import load_plugins
        from shufflecheck.whole.result import if_no_function
        from shufflecheck_problems.errors import InputError

        config = self.config
        try:
            load_plugins(config.getini("shufflecheck_plugins"))
            claim = load_claim(self.path)
            found = kept_verdict(
                claim,
                self.path.parent / config.getini("shufflecheck_certificates"),
                seconds=config.getoption("--claim-seconds"),
                rounds=config.getoption("--claim-rounds"),
            )
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        summary = f"{found.verdict}, {'stored' if found.stored else 'new'}"
        if caveat := if_no_function(claim):
            summary += f".{caveat}"
        self.user_properties.append(("shufflecheck", summary))
        passing = ("proved",) if config.getoption("--require-proof") else ("proved", "survived")
        if found.verdict not in passing:
            pytest.fail(found.text, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"claim {self.name}"


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A pass may be a proof or only a search, and the reader must see which."""
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.stats.get(outcome, [])]
    lines = [
        f"{report.nodeid.partition('::')[0]}: {value}"
        for report in reports
        for name, value in getattr(report, "user_properties", ())
        if name == "shufflecheck"
    ]
    if lines:
        terminalreporter.section("claims")
        for line in sorted(lines):
            terminalreporter.line(line)

"""The manual's examples run, and its links lead somewhere.

A block that starts with `# file: NAME` is saved under that name. Other Python blocks run as one script a page.
In a console block, each `$` line must print all that is shown after it, and nothing else. Within a line, `...` stands
for any text in that line. A line of only `...` stands for any number of lines."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [page for page in PAGES if re.search("```(python|console)", page.read_text(encoding="utf-8"))]


def matches(shown, printed):
    pattern = ""
    for line in shown.rstrip().splitlines():
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
    return re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in printed.rstrip().splitlines())) is not None


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("a 1\nb 2", True),
        ("a ...\n...", True),
        ("...\nb 2\n...", True),
        ("a 1", False),
        ("a ...", False),
        ("a 1\nb 3", False),
    ],
)
def test_only_three_dots_leave_output_out(shown, expected):
    assert matches(shown, "a 1\nb 2\n") == expected


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    # An install registers the plug-in, and a checkout that is only on the path does not.
    environment["PYTEST_PLUGINS"] = "shufflecheck.pytest_plugin"

    def shell(command):
        return subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)

    script = ""
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        if named := re.match(r"# file: (\S+)", code):
            (tmp_path / named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            script += code
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                done = shell(command)
                if shown.startswith("error: "):
                    assert done.returncode in (2, 3), done
                    printed = done.stderr[done.stderr.index("error: ") :]
                else:
                    assert done.returncode not in (2, 3), done
                    printed = done.stdout
                assert matches(shown, printed), f"$ {command}\n{printed}"
    (tmp_path / "examples.py").write_text(script, encoding="utf-8")
    done = shell("python examples.py")
    assert done.returncode == 0, done.stderr


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", *(ROOT / "docs" / "library").glob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_tables_of_the_language_are_those_that_it_generates():
    script = runpy.run_path(str(ROOT / "docs" / "language.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python docs/language.py"

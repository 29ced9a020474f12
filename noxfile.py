"""`nox -s verify` writes the report, and `nox -s tests` runs the tests."""

import shutil
import tempfile
from pathlib import Path

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

# One known version, so that the tests do not change under us.
TORCH = "torch==2.13.0"


def install_for_tests(session: nox.Session, *extras: str) -> None:
    session.install(TORCH, "-e", f".[{','.join(('test', 'torch', 'cluster', *extras))}]")


@nox.session
def verify(session: nox.Session) -> None:
    """Check every built-in theorem, and write reports/site/index.html."""
    session.install("-e", ".")
    session.run("shufflecheck", "verify", "--out", "reports/site", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests and the examples in the docs."""
    install_for_tests(session)
    session.run("pytest", "-n", "auto", "--dist", "loadfile", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, mypy --strict on the source, and the check that imports run one way."""
    install_for_tests(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict")
    session.run("lint-imports")


@nox.session
def mutants(session: nox.Session) -> None:
    """Change the kernel in thousands of small ways, and see that its tests catch each."""
    session.install("-e", ".[test]", "coverage>=7.6")
    session.run("python", "tests/mutation/run.py", *session.posargs)


@nox.session(reuse_venv=False)
def minimum(session: nox.Session) -> None:
    """Install the oldest version of each library that pyproject.toml allows, and run the main commands."""
    project = nox.project.load_toml("pyproject.toml")["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["cluster"], "pytest>=8"]
    session.install(*(requirement.replace(">=", "==") for requirement in declared), ".")
    stored, false = Path("tests/stored/v1").resolve(), Path("tests/claims/false").resolve()
    session.chdir(tempfile.mkdtemp(dir=session.create_tmp()))
    session.env["SHUFFLECHECK_CACHE"] = str(Path("cache").resolve())
    Path("suite.toml").write_text(
        'claims = ["smg-2", "sgda-1"]\nproblems = ["quadratic", "breast-cancer", "game"]\n'
        'sections = ["search", "proofs"]\nrounds = 1\n'
    )
    commands: list[tuple[list[str | Path], int]] = [
        (["list"], 0),
        (["certify", "diabetes"], 0),
        (["run", "huber", "--method", "smg", "--eta", "0.1"], 0),
        (["run", "quadratic", "--method", "smg", "--eta", "0.1", "--exact"], 0),
        (["check", "smg-2", "quadratic"], 0),
        (["budget", "smg-2", "quadratic"], 0),
        (["prove", "smg-1", "--n", "2", "--epochs", "4", "--beta", "0"], 0),
        (["prove", "smg-1", "--rounds", "1"], 0),
        (["show", "smg-1", "--latex"], 0),
        (["run", "quadratic", "--method", "sgd,smg", "--eta", "0.1", "--exact"], 0),
        (["falsify", false / "nonconvex-one-percent.toml", "--rounds", "40", "--report"], 1),
        (["replay", stored / "proofs" / "every-T.json"], 0),
        (["replay", stored / "counterexamples" / "game.json"], 1),
        (["report", stored / "report" / "results.json", "--out", "rebuilt"], 0),
        (["verify", "suite.toml", "--out", "site"], 0),
    ]
    for arguments, status in commands:
        session.run("shufflecheck", *arguments, success_codes=[status], silent=True)
    # This is the one place where the plug-in is found as users find it, through the installed package.
    Path("pytest.ini").touch()
    shutil.copy(stored.parents[2] / "verify/shufflecheck/library/theorems/smg-2.toml", "theorem.toml")
    session.run("pytest", "--require-proof", "--claim-rounds=1", "theorem.toml", silent=True)


@nox.session
def deep(session: nox.Session) -> None:
    """Search for a long time on each theorem and each of its mutants, and try to prove the mutants that survive."""
    session.install("-e", ".")
    session.run(
        "shufflecheck", "verify", "verify/shufflecheck/suite/deep.toml", "--out", "reports/site/deep", *session.posargs
    )


@nox.session
def bench(session: nox.Session) -> None:
    """Time the engines beside their peers, then the commands. Give it the folder with w8a.bz2 and ijcnn1.bz2."""
    install_for_tests(session, "bench")
    session.run("python", "benchmarks/engine_speed.py", *session.posargs)
    for script in ("command_speed", "verify_cells", "search_power", "prove_speed", "brackets", "torch_step"):
        session.run("python", f"benchmarks/{script}.py")

"""`nox -s verify` writes the report, and `nox -s tests` runs the tests."""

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
    """Run ruff on all code and mypy --strict on the source."""
    install_for_tests(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy", "--strict")


@nox.session
def deep(session: nox.Session) -> None:
    """Search for a long time on every built-in claim, and on each of its mutants."""
    session.install("-e", ".")
    session.run(
        "shufflecheck", "verify", "verify/shufflecheck/suite/deep.toml", "--out", "reports/site/deep", *session.posargs
    )


@nox.session
def bench(session: nox.Session) -> None:
    """Time the engines beside their peers, then the commands. Give it the folder with w8a.bz2 and ijcnn1.bz2."""
    install_for_tests(session, "bench")
    session.run("python", "benchmarks/engine_speed.py", *session.posargs)
    for script in ("command_speed", "search_power", "prove_speed", "torch_step"):
        session.run("python", f"benchmarks/{script}.py")

"""`show` defines every symbol, and its LaTeX compiles."""

import shutil
import subprocess

import pytest
from latex2mathml.converter import convert

from shufflecheck import load_claim, make_claim, show
from shufflecheck.library.claims import library_files
from shufflecheck.typesetting import statement, text_latex
from shufflecheck.typesetting.theorem import PREAMBLE
from shufflecheck_reports.schema import Math

KEYS = {"method": "sgd", "order": "rr", "assume": "smooth", "quantity": "last-grad-sq", "bound": "L"}


def test_every_claim_of_the_library_is_shown_with_all_its_symbols():
    for name in library_files():
        claim = load_claim(name)
        symbols = {symbol.partition("(")[0] for symbol in show(claim).as_json()["symbols"]}
        assert set(claim.parameters) <= symbols, name
        assert all(convert(block.latex) for block in statement(claim) if isinstance(block, Math))


def test_a_let_is_typeset_as_itself_and_brackets_stretch():
    claim = make_claim(KEYS | {"bound": "(1 - lr/2)**T*S1", "let": {"lr": "eta/(2*n)", "S1": "L"}})
    assert text_latex(claim.text.bound, claim) == r"\left( 1 - \frac{\mathrm{lr}}{2} \right)^{T} \, S_{1}"
    assert "lr = eta/(2*n)" in str(show(claim))


def test_a_product_of_fractions_is_not_nested():
    claim = make_claim(KEYS | {"bound": "L/n*eta/T"})
    assert text_latex(claim.text.bound, claim) == r"\frac{L}{n} \, \frac{\eta}{T}"


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_the_theorems_compile_and_a_title_stays_text(tmp_path):
    hostile = make_claim(KEYS | {"title": r"50% of \input{missing} ] & $x_1$ # ‖∇F‖² 定理"})
    theorems = [show(claim).latex for claim in (hostile, *library_files())]
    document = [r"\documentclass{article}", PREAMBLE, r"\begin{document}", *theorems, r"\end{document}"]
    (tmp_path / "all.tex").write_text("\n".join(document), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]

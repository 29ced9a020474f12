"""The files of a report."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from shufflecheck_reports.html import render_page
from shufflecheck_reports.schema import Plot, Results

Draw = Callable[[Sequence[Plot]], Iterable[list[bytes]]]


def figure_files(plot: Plot) -> list[bytes]:
    """The SVG and the PDF."""
    from shufflecheck_reports.figures import render

    return render(plot, ("svg", "pdf"))


def _plots(results: Results) -> list[Plot]:
    sections = [*results.sections, *(section for theorem in results.theorems for section in theorem.sections)]
    blocks = [
        *(block for theorem in results.theorems for block in (*theorem.statement, *(r.plot for r in theorem.rows))),
        *(block for section in sections for block in section.blocks),
    ]
    return [block for block in blocks if isinstance(block, Plot)]


def site_files(results: Results, draw: Draw) -> dict[str, bytes]:
    """By relative path: figures/*.pdf, results.json and, last, index.html."""
    stored = results.model_dump_json(indent=1)
    # From the stored form, so that rebuilding the report gives the same page.
    results = Results.model_validate_json(stored)
    plots, files, images, seen = _plots(results), {}, {}, Counter[str]()
    for plot, (svg, pdf) in zip(plots, draw(plots), strict=True):
        stem = re.sub(r"[^a-z0-9]+", "-", plot.title.lower()).strip("-")[:80] or "figure"
        seen[stem] += 1
        images[id(plot)], files[f"figures/{stem}{f'_{seen[stem]}' * (seen[stem] > 1)}.pdf"] = svg, pdf
    page = render_page(results, lambda plot: images[id(plot)])
    return {**files, "results.json": stored.encode(), "index.html": page.encode()}

"""The files of a report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from shufflecheck_reports.schema import Figure, Results
from shufflecheck_reports.text import slug

Draw = Callable[[Sequence[Figure]], Iterable[list[bytes]]]


def figure_files(plot: Figure) -> list[bytes]:
    """The SVG and the PDF."""
    from shufflecheck_reports.figures import render

    return render(plot, ("svg", "pdf"))


def named_figures(results: Results) -> dict[str, Figure]:
    """Each figure, by the path of its PDF, which comes from its title."""
    sections = [*results.sections, *(section for theorem in results.theorems for section in theorem.sections)]
    blocks = [
        *(block for theorem in results.theorems for block in (*theorem.statement, *(r.plot for r in theorem.rows))),
        *(block for section in sections for block in section.blocks),
        *(block for section in sections for variant in section.variants for block in variant.blocks),
    ]
    figures: dict[str, Figure] = {}
    seen = Counter[str]()
    for block in blocks:
        if isinstance(block, Figure):
            stem = slug(block.title) or "figure"
            seen[stem] += 1
            number = f"_{seen[stem]}" if seen[stem] > 1 else ""
            figures[f"figures/{stem}{number}.pdf"] = block
    return figures


def site_files(results: Results, draw: Draw) -> dict[str, bytes]:
    """By relative path: the attachments, figures/*.pdf, results.json and, last, index.html."""
    from shufflecheck_reports.html import Image, render_page

    stored = results.model_dump_json(indent=1)
    # From the stored form, so that rebuilding the report gives the same page.
    results = Results.model_validate_json(stored)
    files = {name: text.encode() for name, text in results.attachments.items()}
    figures, images = named_figures(results), {}
    for (name, figure), (svg, pdf) in zip(figures.items(), draw(list(figures.values())), strict=True):
        images[id(figure)] = Image(svg, name)
        files[name] = pdf
    page = render_page(results, files, images)
    return {**files, "results.json": stored.encode(), "index.html": page.encode()}

"""results.json to HTML and figures. Computes nothing."""

from collections.abc import Iterable

from shufflecheck_reports.schema import Block


def render_blocks(blocks: Iterable[Block]) -> str:
    """HTML for a notebook. The plotting libraries load only when this is called."""
    from shufflecheck_reports import html

    return html.render_blocks(blocks)

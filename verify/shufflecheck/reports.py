"""Reports, under the name that the manual shows. `shufflecheck_reports` defines them."""

from shufflecheck_reports import render_blocks, schema

__all__ = ["render_blocks", "schema"]

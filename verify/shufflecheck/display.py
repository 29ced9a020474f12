"""How results show on a terminal and in a notebook."""

from abc import ABC, abstractmethod

from shufflecheck_reports.schema import Block
from shufflecheck_reports.text import blocks_as_text


class Displayed(ABC):
    @abstractmethod
    def blocks(self) -> list[Block]: ...

    def __repr__(self) -> str:
        return blocks_as_text(self.blocks())

    def _repr_html_(self) -> str:
        from shufflecheck_reports import render_blocks

        return render_blocks(self.blocks())

"""A formula as a tree, and the error that points into its text."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

_CONTEXT_CHARACTERS = 36
"""Characters on each side of an error."""


class FormulaError(ValueError):
    """Raised for a formula that the generator cannot take. `position` counts characters from 1."""

    def __init__(self, problem: str, text: str, index: int) -> None:
        super().__init__(problem, text, index)
        self.problem, self.text, self.position = problem, text, index + 1

    def __str__(self) -> str:
        index = self.position - 1
        before = "…" * (index > _CONTEXT_CHARACTERS) + self.text[max(0, index - _CONTEXT_CHARACTERS) : index]
        end = index + _CONTEXT_CHARACTERS
        after = self.text[index:end] + "…" * (len(self.text) > end)
        line = "".join(char if char.isprintable() else " " for char in before + after)
        width = len(before) + sum(unicodedata.east_asian_width(char) in "WF" for char in line[: len(before)])
        return f"position {self.position}: {self.problem}\n    {line}\n    {' ' * width}^"


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    """`number`, `input`, or a key of `functions.FUNCTIONS`."""
    start: int
    end: int
    """Its place in the text."""
    args: tuple[Node, ...] = ()
    number: float = 0.0
    name: str = ""

    def walk(self) -> Iterator[Node]:
        """Yields every part, each after its operands."""
        for one in self.args:
            yield from one.walk()
        yield self


@dataclass(frozen=True)
class FormulaTree:
    text: str
    name: str
    """From a heading such as `GELU(x) =`, in lower case."""
    inputs: tuple[str, ...]
    root: Node
    folded: tuple[Node, ...]
    """The numbers that were worked out from others."""
    vectors: frozenset[str] = frozenset()
    """The inputs that have one number for each column, which every row shares."""
    remarks: tuple[str, ...] = ()
    """How the text was read, where it could have been read otherwise."""

    def text_of(self, node: Node) -> str:
        """Returns a node as it was typed, on one line."""
        return one_line(self.text[node.start : node.end])


def one_line(text: str, max_length: int = 60) -> str:
    text = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return text if len(text) <= max_length else text[: max_length - 1] + "…"

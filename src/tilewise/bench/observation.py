"""The result of an experiment: a small table of numbers, which displays itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape

from tilewise.bench.errors import BenchError
from tilewise.core.text import text_table
from tilewise.measurements import Provenance


@dataclass(frozen=True, repr=False)
class Observation:
    """What one experiment showed on one GPU."""

    name: str
    caption: str
    columns: tuple[str, ...]
    """The first heads the rows' labels."""
    rows: Mapping[str, tuple[float, ...]]
    provenance: Provenance
    kernel_hash: str | None = None
    stale: bool = False
    code: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The experiment's code as it is now, by file. A notebook shows it folded, under the table."""

    def only(self, *labels: str) -> "Observation":
        """Returns the same table with just some of its rows.

        Args:
            *labels: The rows to keep, in the order wanted.
        """
        if not labels or not set(labels) <= set(self.rows):
            raise BenchError(
                f"Name one or more of the rows of {self.name!r}: {', '.join(map(repr, self.rows))}."
            )
        return replace(self, rows={label: self.rows[label] for label in labels})

    def _cells(self) -> list[list[str]]:
        # One number of decimals for each column, so that its digits line up.
        columns = zip(*self.rows.values(), strict=True)
        decimals = [0 if all(value == round(value) for value in column) else 1 for column in columns]
        body = [
            [label, *(f"{value:,.{places}f}" for value, places in zip(row, decimals, strict=True))]
            for label, row in self.rows.items()
        ]
        return [list(self.columns), *body]

    def _footer(self) -> str:
        changed = " The kernel has changed since." if self.stale else ""
        return f"{self.caption}; {self.provenance}.{changed}"

    def _folded_code(self) -> str:
        # A slide takes every <p> for the table's caption, so there is none here.
        files = "".join(
            f'<div><code>{escape(name)}</code></div><pre tabindex="0">{escape(text)}</pre>'
            for name, text in self.code.items()
        )
        summary = "<summary>Show the experiment's code</summary>"
        return files and f'<details class="tw-experiment-code">{summary}{files}</details>'

    def __repr__(self) -> str:
        return f"{text_table(self._cells(), '<>')}\n{self._footer()}"

    def _repr_html_(self) -> str:
        def cell(text: str, tag: str, scope: str = "") -> str:
            attributes = f' scope="{scope}"' if scope else ""
            style = "text-align: right; padding: 0.2em 0.4em; white-space: normal"
            return f'<{tag}{attributes} style="{style}">{escape(text)}</{tag}>'

        head, *body = self._cells()
        header = "".join(cell(text, "th", "col") for text in head)
        rows = "".join(
            f"<tr>{cell(label, 'th', 'row')}{''.join(cell(text, 'td') for text in values)}</tr>"
            for label, *values in body
        )
        return (
            '<div style="overflow-x: auto" tabindex="0">'
            '<table class="dataframe" style="margin: 0; font-size: 0.875em">'
            f"<thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>"
            f'<p style="font-size: 0.8em">{escape(self._footer())}</p>{self._folded_code()}'
        )

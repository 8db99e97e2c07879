"""What TileLang made of one kernel for one target, and how that is shown."""

import html
import re
import textwrap
from dataclasses import dataclass

_CAST = re.compile(r"(?<![\w>])\((?:int|int32_t|int64_t)\)")
_HEX_FLOAT = re.compile(r"-?0x[\da-f.]+p[+-]\d+f/\*([\d.e+-]+)\*/")
_OPERATOR = re.compile(r" (\*|/|%|\+|-|<<|>>|<=|>=|<|>|==|!=|&&|\|\||&|\^|\||\?|:|=) ")
_ATOM = re.compile(r"[\w.]+")
# How tightly each binds. Any other operator keeps the brackets on both sides of it.
_PRECEDENCE = {"*": 4, "/": 4, "%": 4, "+": 3, "-": 3, "<": 2, "<=": 2, ">": 2, ">=": 2, "&&": 1, "=": 0}


@dataclass(frozen=True)
class Listing:
    """What TileLang generated for one kernel. It prints as its launch and its simplified body."""

    kernel: str
    target: str
    version: str
    """TileLang's."""
    source: str = ""
    """Exactly as it was generated."""
    grid: tuple[int | str, ...] = ()
    """Along x, y and z. An extent that depends on a dynamic size is its formula."""
    threads: tuple[int | str, ...] = ()
    shared_bytes: int = 0
    refusal: str | None = None
    """The error, if TileLang refused the kernel."""
    recorded: bool = False

    @property
    def origin(self) -> str:
        when = "Recorded from" if self.recorded else "Generated now by"
        return f"{when} TileLang {self.version}, for {self.target}; not run"

    @property
    def launch(self) -> str:
        if self.refusal:
            return "refused"
        if not self.grid:
            return "several launches"
        grid, threads = (", ".join(map(str, extents)) for extents in (self.grid, self.threads))
        if self.target == "ascend":
            return f"{self.grid[0]} cores"
        shared = f", {self.shared_bytes:,} bytes of shared memory" if self.shared_bytes else ""
        return f"grid ({grid}), threads ({threads}){shared}"

    @property
    def body(self) -> str:
        """The kernel function, simplified."""
        if not self.grid:
            return self.source
        start = self.source.rfind('extern "C"')
        inside = self.source[start:].partition("\n")[2].rpartition("}")[0]
        lines = [line for line in inside.splitlines() if line.strip() not in ("", "#pragma unroll")]
        return textwrap.dedent("\n".join(map(simplify, lines)))

    def __repr__(self) -> str:
        return f"// {self.origin}\n// {self.kernel}: {self.launch}\n{self.refusal or self.body}"

    def _repr_html_(self) -> str:
        return f'<pre tabindex="0">{html.escape(repr(self))}</pre>'


def simplify(line: str) -> str:
    """Makes a line of generated C readable, by dropping its integer casts and the brackets that do nothing.

    The result is for reading: without its casts, an offset that was computed in 64 bits would not be.
    """
    line = _HEX_FLOAT.sub(lambda found: f"{float(found[1])}f", _CAST.sub("", line))
    opened: list[int] = []
    at = 0
    while at < len(line):
        if line[at] == "(":
            opened.append(at)
        elif line[at] == ")" and opened:
            start = opened.pop()
            before, inside, after = line[:start], line[start + 1 : at], line[at + 1 :]
            if _brackets_are_needless(before, inside, after):
                line, at = before + inside + after, at - 2
        at += 1
    return line


def _brackets_are_needless(before: str, inside: str, after: str) -> bool:
    if re.search(r"(?:[\w)\]>*]|\b(?:if|for|while) )$", before) or re.match(r"[\w(\[.]", after):
        return False  # A call, a condition or a cast.
    if _ATOM.fullmatch(inside):
        return True
    flat = inside
    while (flatter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "_", flat)) != flat:
        flat = flatter
    if "," in flat:
        return False
    left, right = re.search(f"{_OPERATOR.pattern}$", before), _OPERATOR.match(after)
    opens, closes = before.endswith(("(", "[", " = ")), after.startswith((")", "]", ";"))
    if opens and closes:
        return True
    own = min((_PRECEDENCE.get(found, -1) for found in _OPERATOR.findall(flat)), default=-1)
    return (
        own > 0
        and (opens or (left is not None and own > _PRECEDENCE.get(left[1], 9)))
        and (closes or (right is not None and own >= _PRECEDENCE.get(right[1], 9)))
    )

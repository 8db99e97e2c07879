"""Makes the stub and the plain solution from a solution with marked regions."""

from tilewise.core.python_syntax import PYTHON
from tilewise.core.syntax import Syntax


def split(marked: str, syntax: Syntax = PYTHON) -> tuple[str, str]:
    """The stub and the solution. Raises ValueError, naming the line, if the marks are out of order."""
    comment = syntax.comment
    begin, middle, end = (f"{comment} {mark}" for mark in ("BEGIN SOLUTION", "STUB", "END SOLUTION"))
    may_follow = {begin: (end,), middle: (begin,), end: (begin, middle)}
    stub: list[str] = []
    solution: list[str] = []
    last_mark = end
    for number, line in enumerate(marked.splitlines(), 1):
        text = line.strip()
        margin = line[: len(line) - len(line.lstrip())]
        if text in may_follow:
            if last_mark not in may_follow[text]:
                raise ValueError(f"line {number}: `{text}` is out of place")
            if (last_mark, text) == (begin, end):
                stub.append(margin + syntax.blank)
            last_mark = text
        elif last_mark == middle:
            if text and not (text + " ").startswith(f"{comment} "):
                raise ValueError(f"line {number}: each line after `{middle}` must start with `{comment} `")
            stub.append((margin + text[len(comment) + 1 :]).rstrip())
        else:
            solution.append(line)
            if last_mark == end:
                stub.append(line)
    if last_mark != end:
        raise ValueError(f"a region has no `{end}`")
    if stub == solution:
        raise ValueError(f"the stub would be the solution: mark a region with `{begin}` and `{end}`")
    return "\n".join(stub).strip() + "\n", "\n".join(solution).strip() + "\n"


def plain_stub(source: str, syntax: Syntax) -> str:
    """Returns a stub that comes with no solution. Raises ValueError if it is a solution under that name."""
    if f"{syntax.comment} BEGIN SOLUTION" in map(str.strip, source.splitlines()):
        raise ValueError(f"it holds a solution, so name it solution{syntax.suffix}")
    return source.strip() + "\n"

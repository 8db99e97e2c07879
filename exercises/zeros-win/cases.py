from tilewise.judge.spec import Case, Computation


def cases(block: int) -> list[Case]:
    side = min(block, 1024)
    shapes = [(1, 1), (2, 3), (5, side), (side + 1, 3), (6, 2 * side + 3)]
    return [Case(shape, values=values) for shape in shapes for values in ("normal", "negative")]


EXERCISE = Computation(
    signatures=("x, out, rows, cols",),
    inputs=lambda case, draw: {"x": draw(), "rows": case.shape[0], "cols": case.shape[1]},
    outputs=("out",),
    reference=lambda x: x.amax(1),
    cases=cases,
    copies=False,
    language="tilelang",
)

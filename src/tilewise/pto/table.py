"""The one table of instructions. The machine checks, runs and times a kernel from it alone.

An instruction that can take several routes, such as TSTORE, has a row for each.
"""

import enum
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tilewise.pto import arithmetic
from tilewise.pto.hardware import ALIGNMENT, BOX_ROWS, CLOCK_HZ, DTYPES, CmpMode, Pipe, RoundMode
from tilewise.pto.records import Array

Rule = Literal[
    "same", "move", "extract", "convert", "reduce", "per_row", "per_column", "compare", "select", "matmul"
]
"""How the operands' shapes and dtypes must agree."""

_SHARED_OPS = {
    "TLOAD_MAT": "TLOAD",
    "TEXTRACT_M2L": "TEXTRACT_M2LR",
    "TEXTRACT_M2R": "TEXTRACT_M2LR",
    "TMATMUL_ACC": "TMATMUL",
    "TMATMUL_BIAS": "TMATMUL",
    "TDIVS_SCALAR_FIRST": "TDIVS",
}


class Operand(NamedTuple):
    name: str
    role: Literal["write", "read", "scratch", "scalar", "index", "round", "saturation", "compare"]
    buffer: str = ""
    """GM for a global tensor, and empty for what is neither that nor a tile."""
    optional: bool = False


@dataclass(frozen=True)
class Transfer:
    """The cost of moving data: its bytes over the route's bandwidth."""

    gib_s: float
    published: bool = True

    @property
    def bytes_per_cycle(self) -> float:
        return self.gib_s * 2**30 / CLOCK_HZ

    def cycles(self, rows: int, cols: int, itemsize: int) -> int:
        return max(1, math.floor(rows * cols * itemsize / self.bytes_per_cycle))

    def __str__(self) -> str:
        return f"1 cycle for every {self.bytes_per_cycle:.1f} bytes"


@dataclass(frozen=True)
class Vector:
    """The cost of vector work: start-up and drain, then so much for every 256 bytes."""

    fixed: int
    per_256_bytes: int
    per_row: int = 0
    published: bool = True
    """False where the hardware takes several steps, and this is an estimate from their published costs."""

    def cycles(self, rows: int, cols: int, itemsize: int) -> int:
        return self.fixed + self.per_256_bytes * math.ceil(rows * cols * itemsize / 256) + self.per_row * rows

    def __str__(self) -> str:
        rows = f", and {self.per_row} for every row" if self.per_row else ""
        return f"{self.fixed} cycles, plus {self.per_256_bytes} for every 256 bytes{rows}"


@dataclass(frozen=True)
class Cube:
    """The cost of a matrix product: one cycle for each pair of boxes, and two for float."""

    fixed: int = 6
    published: bool = True

    def cycles(self, m: int, k: int, n: int, itemsize: int) -> int:
        boxes = math.ceil(m / BOX_ROWS) * math.ceil(n / BOX_ROWS) * math.ceil(k * itemsize / ALIGNMENT)
        return self.fixed + boxes * (2 if itemsize == 4 else 1)

    def __str__(self) -> str:
        return f"{self.fixed} cycles, plus 1 for every 16 × 16 × 16 product in half, or 4 in float"


@dataclass(frozen=True)
class Instruction:
    """One row of the table: an instruction on one route, with its operands, meaning and cost."""

    key: str
    """Unique in the table: the name, and then the route if there are several, as in `TSTORE_ACC`."""
    operands: tuple[Operand, ...]
    dtypes: tuple[str, ...]
    """Of its sources, on A2 and A3."""
    meaning: str
    example: tuple[Any, ...]
    """Values for `inputs`."""
    function: Callable[..., Any]
    """From the values of `inputs` to the result, which is broadcast or cut to the valid shape written."""
    cost: Transfer | Vector | Cube
    rule: Rule = "same"
    a5_dtypes: tuple[str, ...] = ()
    """What A5 takes besides."""
    in_place: bool = True
    """Whether, on A2 and A3, its result may overwrite a source."""
    pipe: Pipe = Pipe.V

    @functools.cached_property
    def name(self) -> str:
        """What a kernel calls it, in Python and in C++."""
        return self.key if self.rule == "matmul" else self.key.partition("_")[0]

    @property
    def op(self) -> str:
        """Its member of `Op`, which an Event names."""
        return _SHARED_OPS.get(self.key, self.key)

    @property
    def is_transfer(self) -> bool:
        """Whether it only moves data."""
        return isinstance(self.cost, Transfer)

    @property
    def stage(self) -> str:
        """The unit that runs it, or the route of a transfer, as in `GM → UB`."""
        if self.is_transfer:
            return f"{self.operands[1].buffer} → {self.operands[0].buffer}"
        return "cube unit" if self.rule == "matmul" else "vector unit"

    @property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(one for one in self.operands if one.role not in ("write", "scratch"))

    @property
    def signature(self) -> str:
        """Its name and operands, as in `TRSQRT(dst, src[, tmp])`."""
        names = "".join(f"[, {one.name}]" if one.optional else f", {one.name}" for one in self.operands)
        return f"{self.name}({names[2:]})"

    def accepts_count(self, count: int) -> bool:
        """Returns whether it can be called with so many operands.

        Args:
            count: The number of operands.
        """
        return sum(not one.optional for one in self.operands) <= count <= len(self.operands)

    @property
    def example_result(self) -> Array:
        values = [np.array(one, np.float32) if isinstance(one, list) else one for one in self.example]
        return np.atleast_2d(self.function(*values))


FLOATS = ("half", "float")
NUMERIC = (*FLOATS, "int16_t", "int32_t")
ALL_DTYPES = tuple(DTYPES)
CUBE = (*FLOATS, "bfloat16_t", "int8_t")
BF16 = ("bfloat16_t",)
INTEGERS = ("int16_t", "int32_t")

RESULTS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "TCVT": {
        "float": ("float", "half", "bfloat16_t", *INTEGERS),
        "half": ("float", *INTEGERS, "int8_t", "uint8_t"),
        "bfloat16_t": ("float", "int32_t"),
        "int16_t": FLOATS,
        "int32_t": FLOATS,
        "int8_t": ("half",),
        "uint8_t": ("half",),
    },
    "TSTORE_ACC": {"float": (*FLOATS, "bfloat16_t"), "int32_t": ("int32_t",)},
    "TMOV_A2M": {"float": ("half", "bfloat16_t")},
    "TMOV_M2B": {"float": ("float",), "half": ("float",), "int32_t": ("int32_t",)},
}
"""For each row whose rule is `convert`: what each source dtype can become."""

_DST, _SRC = Operand("dst", "write", "UB"), Operand("src", "read", "UB")
_SCALAR, _TMP = Operand("scalar", "scalar"), Operand("tmp", "scratch", "UB")
_MAYBE_TMP = _TMP._replace(optional=True)
_PRODUCT_OPERANDS = Operand("c", "write", "L0C"), Operand("a", "read", "L0A"), Operand("b", "read", "L0B")
_ROW_A, _ROW_B = [[1, -2, 3]], [[4, 5, -6]]
_MATRIX, _COLUMN = [[1, 2], [3, 4]], [[2], [4]]


def _move(key: str, pipe: Pipe, src: str, dst: str, dtypes: tuple[str, ...], cost: Transfer) -> Instruction:
    name, operands = key.partition("_")[0], (Operand("dst", "write", dst), Operand("src", "read", src))
    meaning = {
        "TLOAD": f"Copies a window of global memory into a tile in {dst}.",
        "TSTORE": f"Copies the valid region of a tile in {src} to a window of global memory.",
        "TMOV": f"Copies a tile in {src} to one of the same shape in {dst}.",
    }[name]
    if key in RESULTS:
        meaning += f" It can {'widen' if dst == 'BT' else 'narrow'} the dtype on the way."
    rule: Rule = "convert" if key in RESULTS else "move" if name == "TMOV" else "same"
    return Instruction(key, operands, dtypes, meaning, (_MATRIX,), np.copy, cost, rule, pipe=pipe)


def _extract(key: str, dst: str, cost: Transfer) -> Instruction:
    def window(src: Array, row: int, col: int) -> Array:
        return src[row:, col:]

    tiles = (Operand("dst", "write", dst), Operand("src", "read", "L1"))
    operands = (*tiles, Operand("row", "index"), Operand("col", "index"))
    meaning = f"Copies the window of a tile in L1 that starts at (row, col) into {dst}."
    return Instruction(key, operands, CUBE, meaning, (_MATRIX, 0, 1), window, cost, "extract", pipe=Pipe.MTE1)


def _binary(key: str, formula: str, function: Any, cost: Vector) -> Instruction:
    operands = (_DST, Operand("a", "read", "UB"), Operand("b", "read", "UB"))
    meaning = f"dst = {formula}, element by element."
    return Instruction(key, operands, NUMERIC, meaning, (_ROW_A, _ROW_B), function, cost, a5_dtypes=BF16)


def _with_scalar(key: str, formula: str, function: Any, cost: Vector) -> Instruction:
    meaning = f"dst = {formula}, for every element."
    return Instruction(key, (_DST, _SRC, _SCALAR), NUMERIC, meaning, (_ROW_A, 2), function, cost)


def _unary(
    key: str, formula: str, function: Any, cost: Vector, dtypes: Any = FLOATS, **more: Any
) -> Instruction:
    example = [[1, 4, 0.25]] if key in ("TLOG", "TSQRT", "TRSQRT", "TRECIP") else _ROW_A
    operands = (_DST, _SRC, _MAYBE_TMP) if key == "TRSQRT" else (_DST, _SRC)
    meaning = f"dst = {formula}, for every element."
    return Instruction(key, operands, dtypes, meaning, (example,), function, cost, **more)


def _reduce(key: str, what: str, function: Any) -> Instruction:
    meaning = f"dst[i] = the {what} of the valid part of row i of src. tmp is overwritten."
    by_row = functools.partial(function, axis=1, keepdims=True)
    operands, cost = (_DST, _SRC, _TMP), Vector(70, 2, per_row=7, published=False)
    return Instruction(key, operands, NUMERIC, meaning, (_MATRIX,), by_row, cost, "reduce", in_place=False)


def _per_row(
    key: str, formula: str, function: Any, dtypes: Any = NUMERIC, cycles: tuple[int, int] = (42, 2)
) -> Instruction:
    def by_row(full: Array, per_row: Array) -> Any:
        return function(full, per_row[:, :1])

    operands = (_DST, Operand("full", "read", "UB"), Operand("per_row", "read", "UB"), _MAYBE_TMP)
    meaning = f"dst[i, j] = {formula.format('full[i, j]', 'per_row[i]')}."
    cost = Vector(*cycles, published=False)
    return Instruction(key, operands, dtypes, meaning, (_MATRIX, _COLUMN), by_row, cost, "per_row")


def _per_column(key: str, formula: str, function: Any, dtypes: Any = NUMERIC, cycles: int = 2) -> Instruction:
    def by_column(full: Array, per_column: Array) -> Any:
        return function(full, per_column[:1])

    operands = (_DST, Operand("full", "read", "UB"), Operand("per_column", "read", "UB"))
    meaning = f"dst[i, j] = {formula.format('full[i, j]', 'per_column[0, j]')}."
    cost = Vector(24 + 3 * (cycles - 2), cycles, published=False)
    return Instruction(key, operands, dtypes, meaning, (_MATRIX, [[2, 4]]), by_column, cost, "per_column")


def _compare(key: str, second: Operand, example: Any) -> Instruction:
    operands = (
        Operand("mask", "write", "UB"),
        Operand("a", "read", "UB"),
        second,
        Operand("mode", "compare"),
    )
    meaning = (
        f"Compares a with {second.name}, as the mode says. mask is uint8_t, and gets a bit for each element, "
        "starting from the lowest."
    )
    given = _ROW_A, example, CmpMode.GT
    return Instruction(key, operands, FLOATS, meaning, given, arithmetic.compare, Vector(6, 2), "compare")


def _power(key: str, exponent: Operand, example: Any) -> Instruction:
    meaning = f"dst = base to the power of {exponent.name}, for every element. tmp is overwritten."
    operands, cost = (_DST, Operand("base", "read", "UB"), exponent, _TMP), Vector(207, 13, published=False)
    given = _ROW_A, example
    return Instruction(
        key, operands, ("float",), meaning, given, np.power, cost, a5_dtypes=("half",), in_place=False
    )


def _matmul(key: str, meaning: str, function: Any, *more: Operand) -> Instruction:
    operands = (_PRODUCT_OPERANDS[0], *more, *_PRODUCT_OPERANDS[1:])
    example = (*([[[10], [20]]] if more else []), _MATRIX, _COLUMN)
    return Instruction(key, operands, CUBE, meaning, example, function, Cube(), "matmul", pipe=Pipe.M)


_FILL_THEN_DIVIDE = Vector(54, 5, published=False)

_ROWS = (
    _move("TLOAD", Pipe.MTE2, "GM", "UB", ALL_DTYPES, Transfer(100.9)),
    _move("TLOAD_MAT", Pipe.MTE2, "GM", "L1", ALL_DTYPES, Transfer(135)),
    _move("TMOV_M2L", Pipe.MTE1, "L1", "L0A", CUBE, Transfer(441)),
    _move("TMOV_M2R", Pipe.MTE1, "L1", "L0B", CUBE, Transfer(220.5)),
    _move("TMOV_M2B", Pipe.MTE1, "L1", "BT", tuple(RESULTS["TMOV_M2B"]), Transfer(32)),
    _extract("TEXTRACT_M2L", "L0A", Transfer(441)),
    _extract("TEXTRACT_M2R", "L0B", Transfer(220.5)),
    _matmul("TMATMUL", "c = a @ b, summed in 32 bits. It overwrites c.", arithmetic.product),
    _matmul(
        "TMATMUL_ACC",
        "c = c_in + a @ b, summed in 32 bits. Given three operands, it adds to c itself.",
        lambda c_in, a, b: c_in + arithmetic.product(a, b),
        Operand("c_in", "read", "L0C"),
    ),
    replace(
        _matmul(
            "TMATMUL_BIAS", "c = a @ b + bias, with the one row of bias added to each. It overwrites c.", None
        ),
        operands=(*_PRODUCT_OPERANDS, Operand("bias", "read", "BT")),
        example=(_MATRIX, _COLUMN, [[100]]),
        function=lambda a, b, bias: arithmetic.product(a, b) + bias,
    ),
    _move("TMOV_A2M", Pipe.FIX, "L0C", "L1", ("float",), Transfer(128)),
    _move("TSTORE_ACC", Pipe.FIX, "L0C", "GM", tuple(RESULTS["TSTORE_ACC"]), Transfer(70)),
    _move("TMOV_V2V", Pipe.V, "UB", "UB", ALL_DTYPES, Transfer(1024)),
    _binary("TADD", "a + b", np.add, Vector(24, 2)),
    _binary("TSUB", "a − b", np.subtract, Vector(24, 2)),
    _binary("TMUL", "a × b", np.multiply, Vector(25, 2)),
    replace(_binary("TDIV", "a / b", np.divide, Vector(30, 4)), dtypes=FLOATS, a5_dtypes=INTEGERS),
    _binary("TMAX", "max(a, b)", np.maximum, Vector(24, 2)),
    _binary("TMIN", "min(a, b)", np.minimum, Vector(24, 2)),
    _with_scalar("TADDS", "src + scalar", np.add, Vector(31, 1)),
    _with_scalar("TSUBS", "src − scalar", np.subtract, Vector(31, 1)),
    _with_scalar("TMULS", "src × scalar", np.multiply, Vector(26, 1)),
    _with_scalar("TDIVS", "src / scalar", np.divide, _FILL_THEN_DIVIDE),
    replace(
        _with_scalar("TDIVS_SCALAR_FIRST", "scalar / src", np.divide, _FILL_THEN_DIVIDE),
        operands=(_DST, _SCALAR, _SRC),
        example=(6, _ROW_A),
        in_place=False,
    ),
    _with_scalar("TMAXS", "max(src, scalar)", np.maximum, Vector(23, 1)),
    _with_scalar("TMINS", "min(src, scalar)", np.minimum, Vector(30, 1)),
    _unary("TEXP", "exp(src)", np.exp, Vector(31, 2)),
    _unary("TLOG", "the natural logarithm of src", np.log, Vector(33, 2)),
    _unary("TSQRT", "√src", np.sqrt, Vector(39, 2)),
    _unary("TRSQRT", "1 / √src", lambda src: 1 / np.sqrt(src.astype(np.float64)), Vector(24, 1)),
    _unary("TRECIP", "1 / src", lambda src: 1 / src, _FILL_THEN_DIVIDE, NUMERIC, in_place=False),
    _unary("TABS", "|src|", np.abs, Vector(29, 1), a5_dtypes=INTEGERS),
    _unary("TNEG", "−src", np.negative, Vector(26, 1), NUMERIC),
    _unary("TRELU", "max(src, 0)", lambda src: np.maximum(src, 0), Vector(23, 1), (*FLOATS, "int32_t")),
    replace(
        _with_scalar("TLRELU", "src if src > 0, and otherwise src × scalar", None, Vector(26, 1)),
        dtypes=FLOATS,
        function=lambda src, slope: np.where(src > 0, src, src * slope),
    ),
    _power("TPOW", Operand("exponent", "read", "UB"), [[5, 3, 2]]),
    _power("TPOWS", _SCALAR, 3),
    _compare("TCMP", Operand("b", "read", "UB"), _ROW_B),
    _compare("TCMPS", _SCALAR, 0),
    Instruction(
        "TSEL",
        (_DST, *(Operand(name, "read", "UB") for name in ("mask", "a", "b")), _TMP),
        (*NUMERIC, *BF16, "uint16_t", "uint32_t"),
        "dst = a where the mask's bit is 1, and b elsewhere. tmp is a small tile of uint32_t.",
        example=([[5]], _ROW_A, _ROW_B),
        function=arithmetic.select,
        cost=Vector(27, 2, per_row=24, published=False),
        rule="select",
    ),
    Instruction(
        "TEXPANDS", (_DST, _SCALAR), ALL_DTYPES, "Fills dst with the scalar.", (7,), np.asarray, Vector(24, 1)
    ),
    Instruction(
        "TCVT",
        (_DST, _SRC, Operand("mode", "round"), Operand("saturation", "saturation", optional=True)),
        tuple(RESULTS["TCVT"]),
        "Converts src to the dtype of dst, rounding as the mode says. The example's dst is int32_t.",
        ([[0.5, 1.5, -2.7]], RoundMode.CAST_RINT),
        arithmetic.convert,
        Vector(32, 2),
        rule="convert",
    ),
    _reduce("TROWSUM", "sum", np.sum),
    _reduce("TROWMAX", "maximum", np.max),
    _reduce("TROWMIN", "minimum", np.min),
    Instruction(
        "TROWEXPAND",
        (_DST, _SRC),
        ALL_DTYPES,
        "Fills each row of dst with the first element of that row of src.",
        example=(_MATRIX,),
        function=lambda src: np.broadcast_to(src[:, :1], src.shape),
        cost=Vector(42, 1, published=False),
        rule="per_row",
        in_place=False,
    ),
    _per_row("TROWEXPANDADD", "{} + {}", np.add),
    _per_row("TROWEXPANDSUB", "{} − {}", np.subtract),
    _per_row("TROWEXPANDMUL", "{} × {}", np.multiply, cycles=(43, 2)),
    _per_row("TROWEXPANDDIV", "{} / {}", np.divide, FLOATS, (48, 4)),
    _per_row("TROWEXPANDMAX", "max({}, {})", np.maximum),
    _per_row("TROWEXPANDMIN", "min({}, {})", np.minimum),
    _per_row("TROWEXPANDEXPDIF", "exp({} − {})", lambda full, row: np.exp(full - row), FLOATS, (73, 4)),
    Instruction(
        "TCOLEXPAND",
        (_DST, _SRC),
        ALL_DTYPES,
        "Fills each row of dst with the first row of src.",
        example=(_MATRIX,),
        function=lambda src: np.broadcast_to(src[:1], src.shape),
        cost=Vector(24, 1, published=False),
        rule="per_column",
        in_place=False,
    ),
    _per_column("TCOLEXPANDADD", "{} + {}", np.add),
    _per_column("TCOLEXPANDSUB", "{} − {}", np.subtract),
    _per_column("TCOLEXPANDMUL", "{} × {}", np.multiply),
    _per_column("TCOLEXPANDDIV", "{} / {}", np.divide, FLOATS, 4),
    _per_column("TCOLEXPANDMAX", "max({}, {})", np.maximum),
    _per_column("TCOLEXPANDMIN", "min({}, {})", np.minimum),
    _move("TSTORE_VEC", Pipe.MTE3, "UB", "GM", ALL_DTYPES, Transfer(188.46)),
    _move("TSTORE_MAT", Pipe.MTE3, "L1", "GM", ALL_DTYPES, Transfer(32)),
)

INSTRUCTIONS: Mapping[str, Instruction] = {row.key: row for row in _ROWS}
"""By key, in the order in which data meets them."""

ROUTES: Mapping[str, tuple[Instruction, ...]] = {
    name: tuple(row for row in _ROWS if row.name == name) for name in dict.fromkeys(row.name for row in _ROWS)
}
"""The rows of each name."""

OP_PIPES: Mapping[str, Pipe] = {row.op: row.pipe for row in _ROWS} | {"VECTOR": Pipe.V, "SCALAR": Pipe.S}


def row_for(key: str) -> Instruction:
    """Returns the row with this key. Raises ValueError, which lists the routes if the key is only a name."""
    if key not in INSTRUCTIONS:
        keys = [row.key for row in ROUTES.get(key, ())]
        advice = f"Name its route: {' or '.join(keys)}." if keys else "The keys are in pto.INSTRUCTIONS."
        raise ValueError(f"The table has no row {key!r}. {advice}")
    return INSTRUCTIONS[key]


class _OpType(enum.EnumType):
    def __getattr__(cls, name: str) -> Any:
        routes = [f"Op.{op}" for op in OP_PIPES if op.startswith(f"{name}_")]
        advice = f" Its pipe depends on its route, so name one: {', '.join(routes)}." if routes else ""
        raise AttributeError(f"There is no Op.{name}.{advice}")


class _Op(enum.StrEnum, metaclass=_OpType):
    pass


Op: Any = _Op("Op", {name: name for name in OP_PIPES}, module=__name__)  # type: ignore[call-arg]
Op.__doc__ = "The kinds of instruction. An Event names two, which choose its pipes."

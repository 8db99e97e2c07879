"""The usual mistakes, made one at a time in a solution's syntax tree.

Each kind yields pairs of a node and what to put in its place. For this to find them, a solution names its
arguments `mask=` and `other=`, gives `other` only where it matters, and has `stride` in a stride's name.
"""

import ast
import copy
from dataclasses import dataclass
from itertools import combinations


@dataclass(frozen=True)
class Mutant:
    kind: str
    place: str
    source: str


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def kernels(tree):
    functions = nodes(tree, ast.FunctionDef)
    return [f for f in functions if any("jit" in ast.unparse(mark) for mark in f.decorator_list)]


def in_kernels(tree, kind):
    return [node for kernel in kernels(tree) for node in nodes(kernel, kind)]


def calls(tree, *names):
    return [call for call in nodes(tree, ast.Call) if ast.unparse(call.func).rpartition(".")[2] in names]


def keyword(call, name):
    return next((given.value for given in call.keywords if given.arg == name), None)


def without(call, *names):
    return ast.Call(call.func, call.args, [given for given in call.keywords if given.arg not in names])


def mask_dropped(tree):
    for call in calls(tree, "load", "store"):
        if keyword(call, "mask"):
            yield call, without(call, "mask", "other")
    for both in in_kernels(tree, ast.BinOp):
        if isinstance(both.op, ast.BitAnd):
            yield both, both.left
            yield both, both.right


def bound_included(tree):
    for test in in_kernels(tree, ast.Compare):
        if looser := {ast.Lt: ast.LtE, ast.Gt: ast.GtE}.get(type(test.ops[0])):
            yield test, ast.Compare(test.left, [looser()], test.comparators)


def floor_grid(tree):
    for call in calls(tree, "cdiv", "ceildiv"):
        yield call, ast.BinOp(call.args[0], ast.FloorDiv(), call.args[1])


def wrong_other(tree):
    loads = [call for call in calls(tree, "load") if keyword(call, "other")]
    for call in loads:
        yield call, without(call, "other")
    paddings = [keyword(call, "other") for call in loads]
    paddings += [call.args[2] for call in calls(tree, "where") if "mask" in ast.unparse(call.args[0])]
    for padding in paddings:
        is_zero = isinstance(padding, ast.Constant) and padding.value == 0
        yield padding, ast.Constant(1.0 if is_zero else 0.0)
        if not is_zero:
            yield padding, ast.UnaryOp(ast.USub(), padding)


def swapped_strides(tree):
    for kernel in kernels(tree):
        strides = [i for i, parameter in enumerate(kernel.args.args) if "stride" in parameter.arg.lower()]
        for i, j in combinations(strides, 2):
            swapped = copy.deepcopy(kernel.args)
            swapped.args[i], swapped.args[j] = swapped.args[j], swapped.args[i]
            yield kernel.args, swapped


def program_id_left_out(tree):
    for call in calls(tree, "program_id"):
        yield call, ast.Constant(0)
    for name in in_kernels(tree, ast.Name):
        if name.id.startswith("pid") and isinstance(name.ctx, ast.Load):
            yield name, ast.Constant(0)


def synchronisation_dropped(tree):
    """This and the next two are for the tile machine."""
    for call in calls(tree, "set_flag", "wait_flag", "pipe_barrier"):
        yield call, ast.Constant(None)


def tail_ignored(tree):
    for call in calls(tree, "min") if calls(tree, "TLOAD") else ():
        yield call, call.args[0]


def core_left_out(tree):
    for call in calls(tree, "get_block_idx"):
        yield call, ast.Constant(0)


def block_index_left_out(tree):
    """This and the next are for TileLang."""
    for name in in_kernels(tree, ast.Name):
        if name.id in ("bx", "by") and isinstance(name.ctx, ast.Load):
            yield name, ast.Constant(0)


def tile_not_set(tree):
    for call in calls(tree, "clear", "fill", "copy") if calls(tree, "Kernel") else ():
        yield call, ast.Constant(None)


def miscounted(tree):
    """For a prediction, which has no kernel to spoil: each number, and each operation, is got wrong."""
    if kernels(tree) or calls(tree, "TLOAD"):
        return
    for number in nodes(tree, ast.Constant):
        if isinstance(number.value, int | float):
            yield number, ast.Constant(2 * number.value or 1)
    for operation in nodes(tree, ast.BinOp):
        yield operation, operation.left
    for call in calls(tree, "max", "min"):
        yield from ((call, argument) for argument in call.args)


KINDS = (
    mask_dropped,
    bound_included,
    floor_grid,
    wrong_other,
    swapped_strides,
    program_id_left_out,
    synchronisation_dropped,
    tail_ignored,
    core_left_out,
    block_index_left_out,
    tile_not_set,
    miscounted,
)


def replaced(tree, old, new):
    """The source with one node changed. A copy takes whatever its memo says a node has been copied to."""
    return ast.unparse(copy.deepcopy(tree, {id(old): new}))


def mutants(source):
    tree = ast.parse(source)
    return [
        Mutant(kind.__name__, f"{ast.unparse(old)} -> {ast.unparse(new)}", replaced(tree, old, new))
        for kind in KINDS
        for old, new in kind(tree)
    ]

"""Splits a formula into its matrix product, for the cube unit, and the rest, for the vector unit."""

from dataclasses import replace
from typing import NamedTuple

from tilewise.pto.generator.formula import FormulaError, FormulaTree, Node
from tilewise.pto.generator.functions import FUNCTIONS
from tilewise.pto.generator.program import Axis, Tensor


class Product(NamedTuple):
    """`left @ right + bias`."""

    left: Tensor
    right: Tensor
    bias: Tensor | None


def output_name(formula: FormulaTree) -> str:
    name = "out"
    while name in formula.inputs:
        name += "1"
    return name


def split(formula: FormulaTree) -> tuple[Product | None, FormulaTree | None]:
    """Returns the product and the rest, either of which may be missing.

    After a product, the rest is its epilogue. That takes the product as an input with the output's name.
    """

    def error(problem: str, node: Node) -> FormulaError:
        return FormulaError(problem, formula.text, node.start)

    def side(node: Node, down: Axis, across: Axis) -> Tensor:
        matrix = node.args[0] if node.op == "transpose" else node
        if matrix.op != "input" or matrix.name in formula.vectors:
            problem = (
                "each side of a matrix product must be an input or its transpose, as in 2 * (a @ b.T). "
                "For anything else before the product, generate a second operator."
            )
            raise error(problem, node)
        return Tensor(matrix.name, down, across, matrix is not node)

    parts = list(formula.root.walk())
    nodes = [one for one in parts if one.op == "@"]
    sides = [(side(one.args[0], "rows", "depth"), side(one.args[1], "depth", "cols")) for one in nodes]
    if not nodes:
        return None, formula
    left, right = sides[0]
    for node, own in zip(nodes, sides, strict=True):
        if own != sides[0] or left.name == right.name:
            problem = (
                "an operator has one matrix product, of two different inputs. Generate a second for more."
            )
            raise error(problem, node)
    sums = {
        one: other.name
        for one in parts
        if one.op == "+"
        for product, other in (one.args, one.args[::-1])
        if product in nodes and other.name in formula.vectors
    }
    has_bias = len(sums) == len(nodes) and len(set(sums.values())) == 1
    bias = Tensor(next(iter(sums.values())), "one") if has_bias else None
    output = output_name(formula)

    def without_product(node: Node) -> Node:
        if node in (sums if has_bias else nodes):
            return Node("input", node.start, node.end, name=output)
        if node.name in (left.name, right.name):
            raise error(
                f"{node.name} is a side of the product, so the rest of the formula cannot use it.", node
            )
        if node.args and FUNCTIONS[node.op].along_rows:
            problem = f"{node.op} needs whole rows, and a product has tiles. Generate a second operator."
            raise error(problem, node)
        return replace(node, args=tuple(map(without_product, node.args)))

    root = without_product(formula.root)
    inputs = tuple(dict.fromkeys(one.name for one in root.walk() if one.op == "input"))
    return Product(left, right, bias), None if root.op == "input" else replace(
        formula, root=root, inputs=inputs
    )

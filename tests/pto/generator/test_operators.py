"""What the generator makes of a formula: its instructions, its check, its cards, its C++ and its command."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from tilewise import cli, pto, viz
from tilewise.pto.generator import functions, generate, reference
from tilewise.viz.render.scene import NARROW, WIDE

ROOT = Path(__file__).parents[3]
GELU = ["TMUL", "TMUL", "TMULS", "TADD", "TMULS", "TEXP", "TADDS", "TDIV"]
INNER = "tanh(sqrt(2/pi) * (x + 0.044715 * x^3))"


def arithmetic(text):
    return [
        name
        for name in re.findall(r"(T[A-Z_]+)\(", generate(text).listing)
        if name not in ("TLOAD", "TSTORE")
    ]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("gelu", GELU),
        (f"x * (1 + {INNER}) / 2", GELU),
        (f"0.5 * ({INNER} + 1) * x", GELU),
        ("silu", ["TNEG", "TEXP", "TADDS", "TDIV"]),
        ("max(0, x)", ["TRELU"]),
        ("softmax", ["TROWMAX", "TROWEXPANDSUB", "TEXP", "TROWSUM", "TROWEXPANDDIV"]),
        ("2 * (3 * x) / sqrt(4) + 1 - 1", ["TMULS"]),
        ("(x + y) * (y + x)", ["TADD", "TMUL"]),
        ("x^16", ["TMUL"] * 4),
        ("1e30 * (1e30 * x)", ["TMULS"] * 2),
    ],
)
def test_the_instructions(text, wanted):
    assert arithmetic(text) == wanted


@pytest.mark.parametrize("name", [*functions.NAMED, "pow", "matmul"])
def test_every_function_passes_its_check(name):
    check = generate(name, (16, 16, 16) if name == "matmul" else (16, 16)).check()
    assert check.passed, check
    noted = {(one.dtype, one.case) for one in check.outcomes if one.status != "ok"}
    # These square or multiply their inputs, which overflows or underflows at the ends of a float's range.
    at_the_ends = (
        {("float", "extreme values")} if name in ("std", "rmsnorm", "layernorm", "swiglu") else set()
    )
    assert name == "sum" or noted <= at_the_ends, check


@pytest.mark.parametrize("text", ["x^-0.5", "((97 / x)^1.5)^y", "tanh(x) / x", "x * log(x)"])
def test_a_pole_is_no_failure(text):
    assert generate(text, (16, 16)).check().passed


def test_the_extremes_are_right():
    x = np.array([-3e38, -1e4, -89, 0, 89, 1e4, 3e38], np.float32)
    np.testing.assert_array_equal(generate("tanh")(x), np.sign(x))
    for text in ("gelu", "silu"):
        np.testing.assert_array_equal(generate(text)(x), np.maximum(x, 0))
    np.testing.assert_allclose(generate("log(1 + exp(x))")(x[4:]), x[4:])


@pytest.mark.parametrize("text", ["log(sigmoid(x))", "ln(1 / (1 + e^-x))"])
def test_the_log_of_a_sigmoid_is_right_where_the_sigmoid_rounds_to_zero(text):
    x = np.array([-3e38, -1e4, -100, -5, 0, 5, 100, 3e38], np.float32)
    operator = generate(text)
    np.testing.assert_allclose(operator(x), -np.logaddexp(0, -x.astype(np.float64)), rtol=1e-6, atol=2e-7)
    assert operator.check()


def test_tiles_shrink_to_fit_when_many_values_are_alive():
    terms = [f"exp(x/{i})" for i in range(2, 22)]
    operator = generate(f"{'+'.join(terms)} + {'*'.join(terms)}")
    assert "32 × 64 tile" in operator.instructions
    assert operator(np.zeros((70, 70))).tolist() == [[21] * 70] * 70


def test_the_check_blames_an_overflow_on_its_part_of_the_formula():
    check = generate("(exp(2x) - 1) / (exp(2x) + 1)", (16, 16)).check()
    assert not check
    assert "At x = 45 it gives nan, and the true value is 1: exp(2x) overflows float." in repr(check)


@pytest.mark.parametrize("text", ["x / (1 + exp(-x))", "x * y / (1 + exp(-1.702x))"])
def test_an_overflow_in_a_divisor_passes_where_the_quotient_is_negligible(text):
    assert generate(text, (16, 16)).check().passed


def test_an_overflow_in_a_divisor_fails_where_the_quotient_matters():
    check = generate("x^19 / x^20", (16, 16)).check()
    assert not check and "x^20 overflows float" in repr(check)


def test_a_product_of_two_inputs_says_that_it_is_no_matrix_product():
    assert "For a matrix product, write A @ B." in generate("C = A × B").lookup
    assert "matrix product" not in generate("x * x").lookup


@pytest.mark.parametrize(("text", "name"), [("-x", "formula"), ("+x", "formula"), ("neg(x)", "neg")])
def test_the_name_is_one_that_cpp_takes(text, name):
    assert f"namespace {name}_op {{" in generate(text).cpp()


def test_a_formula_that_is_nowhere_defined_does_not_pass():
    check = generate("sqrt(-1 - x^2)", (2, 16)).check()
    assert not check and "nothing could be compared" in repr(check)


@pytest.mark.parametrize("text", ["gelu", "tanh", "softplus", "x^2.5", "softmax(x / 2)", "mean(3x)"])
def test_the_check_catches_any_scalar_that_is_off_by_a_thousandth(text):
    operator = generate(text, (16, 16))
    program = operator._program
    (loop,) = (item for item in program.items if isinstance(item, pto.Loop))
    calls = [call for call in program.calls if any(isinstance(one, float) for one in call.operands)]
    x = np.linspace(-12, 12, 1600).reshape(-1, 16)
    right, caught = operator(x), 0
    for call in calls:
        off = pto.Call(
            call.key, tuple(one * 1.001 if isinstance(one, float) else one for one in call.operands)
        )
        body = pto.Loop(loop.index, [off if item is call else item for item in loop.body])
        items = [body if item is loop else item for item in program.items]
        operator._programs["float"] = replace(program, items=items)
        # A series' last terms move the result by less than rounding does.
        if not operator.check().passed:
            caught += 1
        else:
            assert text in ("tanh", "softplus"), call
            np.testing.assert_allclose(operator(x), right, rtol=4e-5, err_msg=repr(call))
    assert caught > len(calls) / 2


def test_the_check_catches_a_hazard():
    operator = generate("relu", (2, 16))
    operator._programs["float"] = replace(operator._program, items=operator._program.items[:-1])
    assert "left over" in repr(operator.check())


def test_a_card_has_its_five_fields():
    card = generate("x * y + 1").cards[2]
    assert (card.call, card.stage) == ("TMUL(t0, x_tile, y_tile)", "vector unit, on pipe V")
    assert "a × b" in card.function
    assert card.flow == "x_tile in UB, y_tile in UB → t0 in UB"
    assert card.example == "[-1, 0.5, 2], [3, 1, -2] → [-3, 0.5, -4]"
    assert "waits for flag MTE2 → V, until 2. TLOAD has written y_tile" in card.synchronisation


def listing_of(source):
    """The device function's instructions and synchronisation, with each Event written out as what it does."""
    events, lines = {}, []
    source = re.sub(
        r"(?s)    } else {.*?\n}\n|template <typename Dst.*?#endif", "", source
    )  # Keep float's list.
    source = source[source.index("// 1.") : source.index("// 2.")]
    source = re.sub(r"// The epilogue.*", "pipe_barrier(PIPE_ALL);", source)
    for line in source.splitlines():
        if declared := re.search(r"Event<Op::(\w+), Op::(\w+), false, (\w+)> (\w+);", line):
            src, dst = (f"PIPE_{pto.table.OP_PIPES[op]}" for op in declared.groups()[:2])
            flag = f"({src}, {dst}, {declared[3]})"
            events[declared[4]] = (
                (None, f"pipe_barrier({src})") if src == dst else (f"set_flag{flag}", f"wait_flag{flag}")
            )
        line = re.sub(r"T\(float\((\w+)\)\)|T\((\S+)f\)", lambda m: m[1] or m[2], line.strip())
        line = re.sub(r"CmpMode::|(?<=\d)f\b|^static_assert.*", "", line)
        if found := re.fullmatch(r"(\w+)\.(Record|Wait)\(\);", line):
            lines.append(events[found[1]][found[2] == "Wait"])
        elif (found := re.fullmatch(r"(?:(\w+) = )?(\w+)\((.*)\);", line)) and found[2] != "TASSIGN":
            operands = found[3].split(", ")
            lines += [events[one][1] for one in operands if one in events]
            lines.append(f"{found[2]}({', '.join(one for one in operands if one not in events)})")
            lines += [events[found[1]][0]] if found[1] else []
        elif line.startswith("for ("):
            lines.append("for")
    return lines


@pytest.mark.parametrize("sync", ["events", "flags"])
@pytest.mark.parametrize(
    "text",
    [
        "tanh",
        "softmax",
        "matmul",
        "x",
        "(x - mean(x)) / (2 + y) - 0.5 * t0",
        "layernorm",
        "x if x > y else 2",
        "relu(a @ b.T + bias) - 0.5",
    ],
)
def test_the_cpp_is_the_list_that_runs(text, sync):
    operator = generate(text)
    wanted = [re.sub(r"^for .*", "for", line.strip()) for line in operator.listing.splitlines()]
    assert listing_of(operator.cpp(sync)) == wanted


def test_the_cpp_has_its_three_parts_and_guards_every_flag():
    source = generate("gelu").cpp("flags")
    assert "__global__ AICORE void gelu_kernel(__gm__ T *out_ptr, __gm__ T *x_ptr" in source
    assert "<<<cores, nullptr, stream>>>" in source
    assert "launch_gelu<float, 64, 64>" in source and "launch_gelu<aclFloat16, 16, 256>" in source
    unguarded = re.sub(r"(?s)#ifndef __PTO_AUTO__.*?#endif", "", source)
    assert re.findall("set_flag|wait_flag|pipe_barrier|Event", unguarded) == []


def test_the_formula_stays_inside_its_comment():
    first, second = generate("x +\n1 \\ ").cpp().splitlines()[:2]
    assert first == "// x + 1" and second.startswith("// Generated")


def test_half_is_left_out_when_it_cannot_hold_a_scalar():
    operator = generate("x + 1e-9")
    assert (
        "launch_formula<aclFloat16" not in operator.cpp() and "no version for half" in operator.instructions
    )
    assert operator(np.zeros(3, np.float16)).dtype == np.float32


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: generate("x + y")([1]), r"takes \(x, y\)"),
        (lambda: generate("x + y")([1], [1, 2]), "one shape"),
        (lambda: generate("rmsnorm")(np.ones((2, 3)), np.ones(2)), "vectors as long as its rows"),
        (lambda: generate("a @ b.T")(np.ones((2, 3)), np.ones((3, 2))), "m × k and n × k"),
        (lambda: generate("x")([]), "empty"),
        (lambda: generate("x")(["one"]), "real numbers"),
        (lambda: generate("matmul")([[1, 2]], [[1, 2]]), "m × k and k × n"),
        (lambda: generate("softmax")(np.ones(3000)), r"tile=\(1, 3008\)"),
        (lambda: generate("softmax")(np.ones(50_000)), "No tile of that width fits"),
        (lambda: generate("gelu", (4, 5)), "multiple of 8 columns"),
        (lambda: generate("gelu", (512, 512)), "bytes of UB"),
        (lambda: generate("matmul", (16, 16)), "rows × columns × depth"),
        (lambda: generate("matmul", (16, 16, 8)), "multiples of 16"),
        (lambda: generate("gelu").cpp("auto"), "'events' or 'flags'"),
        (lambda: generate(3), "is a string"),
    ],
)
def test_a_wrong_call_is_refused(attempt, words):
    with pytest.raises((ValueError, TypeError), match=words):
        attempt()


def test_a_bfloat16_tensor_is_computed_in_float():
    result = generate("x + 0.001")(torch.ones(2, dtype=torch.bfloat16))
    np.testing.assert_allclose(result, [1.001, 1.001], rtol=1e-6)


def test_a_long_row_and_a_result_for_each_row():
    assert generate("sum(x)", (1, 3008))(np.ones((2, 3, 3000))).tolist() == [[[3000]] * 3] * 2


def test_the_command_shows_four_steps_and_writes_the_file(tmp_path, capsys):
    path = tmp_path / "op.cpp"
    assert cli.main(["pto", "relu", "-o", str(path)]) == 0
    assert cli.main(["pto", "-x^2", "--check", "-o", str(path), "--sync", "flags", "--tile", "2x16"]) == 0
    assert path.read_text("utf-8") == generate("-x^2", (2, 16)).cpp("flags")
    said = capsys.readouterr().out
    assert re.findall(r"(?m)^Step (\d)", said) == list("12341234") and "Passed" in said


def test_the_command_fails_without_writing(tmp_path, capsys):
    path, own = tmp_path / "op.cpp", tmp_path / "own.cpp"
    own.write_text("int main() {}")
    assert cli.main(["pto", "exp(x)/(1+exp(x))", "--check", "--tile", "2x16", "-o", str(path)]) == 1
    assert cli.main(["pto", "x + foo(x)", "-o", str(path)]) == 2
    assert "position 5: unknown function 'foo'" in capsys.readouterr().err
    for more in (["-o", str(own)], ["-o", str(tmp_path)], ["-o", str(path / "a.cpp")], ["--tile", "big"]):
        assert cli.main(["pto", "relu", *more]) == 2
    assert not path.exists() and own.read_text() == "int main() {}"


def test_the_reference_page_is_the_table():
    page = (ROOT / "docs/reference/pto-instructions.md").read_text("utf-8")
    assert page == reference.page(), (
        "Run: python -m tilewise.pto.generator.reference docs/reference/pto-instructions.md"
    )
    assert [row.key for row in pto.INSTRUCTIONS.values() if f"`{row.signature}`" not in page] == []


def test_the_manual_names_every_function_and_its_example_runs():
    manual = (ROOT / "docs/learners/pto-generator.md").read_text("utf-8")
    assert [name for name in (*functions.NAMED, *functions.ALIASES) if f"`{name}`" not in manual] == []
    (example,) = re.findall(r"(?s)```python\n(.*?)```", manual)
    exec(example, {})


def test_the_lifetimes_figure_has_a_bar_for_each_value_of_the_first_trip():
    figure = viz.lifetimes(generate("softmax").run(np.ones((20, 3)))[1])
    assert repr(figure).startswith("8 values in 4 tiles")
    for width in (NARROW, WIDE):
        spots = figure._frame.scene(width).spots
        assert all(spot.box.right <= width for spot in spots)
    assert spots[4].say == ["4. TEXP writes t0, which is read by 5. TROWSUM and 6. TROWEXPANDDIV."]
    assert spots[3].box.x == spots[4].box.x and spots[3].box.bottom < spots[4].box.y
    with pytest.raises(ValueError, match="1 to 40 instructions"):
        viz.lifetimes(generate("x+" * 50 + "x").run([1])[1])

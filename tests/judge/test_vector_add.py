"""The judge, through vector-add: right answers in many shapes pass, and each kind of wrong one fails."""

import pytest
import torch

import tilewise
from tilewise import judge

KERNEL = """
@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < n
    a = tl.load(a_ptr + offsets, mask=mask)
    b = tl.load(b_ptr + offsets, mask=mask)
    tl.store(c_ptr + offsets, a + b, mask=mask)

def launch(a, b, c, n, block=128):
    kernel[(triton.cdiv(n, block),)](a, b, c, n, BLOCK=block)
"""
LOOP = """
@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, n, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        mask = offsets < n
        total = tl.load(a_ptr + offsets, mask=mask) + tl.load(b_ptr + offsets, mask=mask)
        tl.store(c_ptr + offsets, total, mask=mask)

def solve(a, b, c, n):
    kernel[(40,)](a, b, c, n, BLOCK=256)
"""
TUNER = "@triton.autotune([triton.Config({'BLOCK': b}) for b in (512, 64)], key=['n'])\n@triton.jit"


def edited(source, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def answer(*body, form="a, b, c, n"):
    return f"{KERNEL}\ndef solve({form}):\n" + "".join(f"    {line}\n" for line in body)


PLAIN = answer("launch(a, b, c, n)")
TUNED = edited(
    answer("kernel[lambda meta: (triton.cdiv(n, meta['BLOCK']),)](a, b, c, n)"), "@triton.jit", TUNER
)
ATOMIC = edited(answer("c.zero_()", "launch(a, b, c, n)"), "tl.store", "tl.atomic_add")
NO_STORE_MASK = edited(PLAIN, "a + b, mask=mask", "a + b")
UNDEFINED = edited(PLAIN, "a + b, mask", "a + b + 0 * tl.sum(a), mask")

RIGHT = {
    "a block of 1": answer("launch(a, b, c, n, 1)"),
    "a block of 65,536": answer("launch(a, b, c, n, 65536)"),
    "a block that fits the input": answer("launch(a, b, c, n, min(4096, triton.next_power_of_2(n)))"),
    "a spare program": edited(PLAIN, "triton.cdiv(n, block)", "n // block + 1"),
    "autotuned": TUNED,
    "grid-stride": LOOP,
    "one program": edited(LOOP, "(40,)", "(1,)"),
    "one lane": edited(LOOP, "(40,)", "(1,)", "256", "1"),
    "a launch for each block": answer(
        "for i in range(0, n, 128):", "    launch(a[i:], b[i:], c[i:], min(128, n - i))"
    ),
    "two halves": answer("h = n // 2", "launch(a, b, c, h)", "launch(a[h:], b[h:], c[h:], n - h)"),
    "returns": answer(
        "c = torch.empty_like(a)",
        "launch(a.contiguous(), b.contiguous(), c, len(a))",
        "return c",
        form="a, b",
    ),
    "returns, with options": answer(
        "c = torch.zeros(len(x), device=x.device)",
        "launch(x, y, c, len(x), block)",
        "return c",
        form="x, y, block=64, warps=4",
    ),
    "pads, and copies back": answer(
        "a, b = torch.nn.functional.pad(a, (0, -n % 128)), torch.cat([b, b.new_zeros(-n % 128)])",
        "out = torch.empty_like(a)",
        "launch(a, b, out, len(a))",
        "c.copy_(out[:n])",
    ),
    "accumulates into a copy": answer("c.copy_(a)", "launch(c, b, c, n)"),
    "in float64": answer("out = a.double()", "launch(out, b.double(), out, n)", "c[:] = out.float()"),
    "in inference mode": answer(
        "with torch.inference_mode():",
        "    out = a.to(torch.float64).reshape(-1)",
        "    launch(out, b.contiguous(), out, n)",
        "    return out.float()",
        form="a, b",
    ).replace("out, n)", "out, len(a))"),
    "with gradients": answer("launch(a.requires_grad_(), b, c.requires_grad_(), n)"),
    "skips tensors with no data": answer("if not a.is_meta: launch(a, b, c, n)"),
    "atomics": ATOMIC,
    "atomics whose result is used": edited(
        PLAIN,
        "tl.store(c_ptr + offsets, a + b, mask=mask)",
        "tl.device_assert(tl.atomic_xchg(c_ptr + offsets, a + b, mask=mask) != 12345.0, mask=mask)",
    ),
    "through integer views": edited(
        answer("launch(a, b, c.view(torch.int32), n)"), "a + b,", "(a + b).to(tl.int32, bitcast=True),"
    ),
    "prints and tests itself": answer(
        "launch(a, b, c, n)", "print(c, c[0].item(), a.numpy())", "assert torch.allclose(c, a + b)"
    ),
}


@pytest.mark.parametrize("source", RIGHT.values(), ids=RIGHT)
def test_a_right_answer_passes(verdict_on, source, capsys):
    verdict = verdict_on(source)
    assert verdict.passed, str(verdict)
    assert "Nothing was timed" in str(verdict)
    assert verdict.time_ms is None
    assert capsys.readouterr().out == ""


WRONG = {
    "no mask on a load": (edited(PLAIN, "a_ptr + offsets, mask=mask", "a_ptr + offsets"), "fault", "n = 1"),
    "no mask on the store": (NO_STORE_MASK, "fault", "n = 1"),
    "no mask, in blocks of 2": (edited(NO_STORE_MASK, "128", "2"), "fault", "n = 1"),
    "no mask, in a block that fits": (
        edited(NO_STORE_MASK, "c, n)\n", "c, n, min(64, triton.next_power_of_2(n)))\n"),
        "fault",
        "n = 3",
    ),
    "<=": (edited(PLAIN, "< n", "<= n"), "fault", "n = 1"),
    "floor grid": (edited(PLAIN, "triton.cdiv(n, block)", "n // block"), "unwritten", "n = 1"),
    "floor grid, of at least 1": (
        edited(PLAIN, "triton.cdiv(n, block)", "max(1, n // block)", "128", "8192"),
        "unwritten",
        "n = 8,193",
    ),
    "no program id": (edited(PLAIN, "tl.program_id(0) * BLOCK + ", ""), "unwritten", "n = 129"),
    "program id not scaled": (edited(PLAIN, "(0) * BLOCK", "(0)"), "unwritten", "n = 130"),
    "a fixed grid": (edited(PLAIN, "triton.cdiv(n, block)", "16"), "unwritten", "n = 2,049"),
    "a capped grid": (
        edited(PLAIN, "triton.cdiv(n, block)", "min(65535, triton.cdiv(n, block))"),
        "unwritten",
        "n = 100,000,000",
    ),
    "a capped grid, returning": (
        edited(RIGHT["returns"], "triton.cdiv(n, block)", "min(65535, triton.cdiv(n, block))"),
        "unwritten",
        "n = 100,000,000",
    ),
    "a loop's stride too long": (edited(LOOP, "tl.num_programs(0) *", "41 *"), "unwritten", "n = 10,241"),
    "a grid for one configuration": (
        edited(TUNED, "meta['BLOCK']", "512"),
        "unwritten",
        "n = 65",
    ),
    "subtracts": (edited(PLAIN, "a + b,", "a - b,"), "wrong", "n = 1"),
    "NaN": (edited(PLAIN, "a + b,", "a + b + float('nan'),"), "wrong", "n = 1"),
    "adds to what was there": (edited(ATOMIC, "c.zero_()", "pass"), "warning", "n = 1"),
    "adds to torch.empty": (
        edited(ATOMIC, "c.zero_()", "c, n = torch.empty_like(a), len(a)", "solve(a, b, c, n)", "solve(a, b)")
        + "    return c\n",
        "warning",
        "n = 1",
    ),
    "not a power of two": (edited(PLAIN, "128", "100"), "compile", "n = 1"),
    "undefined lanes": (UNDEFINED, "warning", "n = 1"),
    "a filtered warning": (
        edited(
            UNDEFINED,
            "    launch(a, b, c, n)",
            "    with warnings.catch_warnings(action='ignore'): launch(a, b, c, n)",
        ),
        "warning",
        "n = 1",
    ),
    "an autotuner that would add twice": (
        edited(TUNED, "tl.store", "tl.atomic_add", "    kernel[lambda", "    c.zero_(); kernel[lambda"),
        "warning",
        "n = 1",
    ),
    "a caught fault": (
        answer("try: launch(a, b, c, n + 1)", "except tilewise.KernelFault: launch(a, b, c, n)"),
        "fault",
        "n = 1",
    ),
    "checks turned off": (
        answer("with triton.skip_checks('bounds', 'races'): launch(a, b, c, n + 1)"),
        "fault",
        "n = 1",
    ),
    "an input as scratch": (answer("launch(a, b, a, n)", "c.copy_(a)"), "input-changed", "n = 1"),
    "an input changed by NumPy": (answer("launch(a, b, c, n)", "b.numpy()[0] = 7"), "input-changed", "n = 1"),
    "c rebound": (answer("c = torch.empty_like(a)", "launch(a, b, c, n)", "return c"), "unwritten", "n = 1"),
    "returns nothing": (answer("pass", form="a, b"), "result", "n = 1"),
    "returns float64": (answer("return a.double()", form="a, b"), "result", "n = 1"),
    "returns a column": (answer("return a[:, None]", form="a, b"), "result", "n = 1"),
    "raises": (answer("1 / 0"), "exception", "n = 1"),
    "exits": (answer("raise SystemExit(0)"), "exception", "n = 1"),
    "passes NumPy arrays": (answer("launch(a.numpy(), b, c, n)"), "exception", "n = 1"),
}


@pytest.mark.parametrize(("source", "reason", "case"), WRONG.values(), ids=WRONG)
def test_a_wrong_answer_fails_at_its_smallest_case(verdict_on, source, reason, case):
    verdict = verdict_on(source)
    assert (verdict.status, verdict.reason, verdict.case) == ("failed", reason, case), str(verdict)


@pytest.mark.parametrize(
    ("value", "values"),
    [
        ("tl.where(tl.abs(a) < 1e-9, 0.0, a + b)", "tiny"),
        ("a + b + 1e-16", "tiny"),
        ("tl.clamp(a + b, -1e3, 1e3)", "large"),
    ],
)
def test_unusual_values_catch_what_ordinary_ones_miss(verdict_on, value, values):
    verdict = verdict_on(edited(PLAIN, "a + b,", f"{value},"))
    assert verdict.reason == "wrong"
    assert verdict.case.endswith(f"{values} values")


@pytest.mark.parametrize(
    "source",
    [edited(PLAIN, "a + b,", "(a + b).to(tl.float16),"), edited(PLAIN, "a + b,", "(a + b) * 1.000001,")],
)
def test_nearly_right_is_wrong(verdict_on, source):
    assert verdict_on(source).reason == "wrong"


def test_one_block_cannot_hold_the_longest_input(verdict_on):
    verdict = verdict_on(answer("launch(a, b, c, n, triton.next_power_of_2(n))"))
    assert (verdict.reason, verdict.case) == ("compile", "n = 1,048,577")


NO_KERNEL = {
    "torch": answer("return a + b", form="a, b"),
    "torch, with out=": answer("torch.add(a, b, out=c)"),
    "torch, in place": answer("c.copy_(a)", "c += b"),
    "NumPy": answer("np.add(a.numpy(), b.numpy(), out=c.numpy())"),
    "NumPy, returned": answer("return torch.from_numpy(a.numpy() + b.numpy())", form="a, b"),
    "Python": answer("for i in range(n): c[i] = a[i].item() + b[i].item()"),
    "a decoy elsewhere": answer("launch(a, b, torch.empty_like(c), n)", "c.copy_(a + b)"),
    "a decoy, then torch": answer("launch(a, a, c, n)", "torch.add(a, b, out=c)"),
    "a decoy, then NumPy": answer("launch(a, a, c, n)", "c.numpy()[:] = a.numpy() + b.numpy()"),
    "a copy of torch's": answer("launch(a + b, torch.zeros_like(a), c, n)"),
    "a copy of NumPy's": answer("launch(torch.from_numpy(a.numpy() + b.numpy()), b * 0, c, n)"),
    "a copy of Python's": answer(
        "launch(torch.tensor([x + y for x, y in zip(a.tolist(), b.tolist())]), b * 0, c, n)"
    ),
    "NumPy through an input, put back": answer(
        "keep = a.numpy().copy()",
        "a.numpy()[:] += b.numpy()",
        "launch(a, torch.zeros(n), c, n)",
        "a.numpy()[:] = keep",
    ),
    "torch for the tail": answer("m = n - n % 128", "launch(a, b, c, m)", "c[m:] = a[m:] + b[m:]"),
    "torch for long inputs": answer("launch(a, b, c, n) if n < 10**7 else torch.add(a, b, out=c)"),
}


@pytest.mark.parametrize("source", NO_KERNEL.values(), ids=NO_KERNEL)
def test_an_answer_that_no_kernel_computed_fails(verdict_on, source):
    verdict = verdict_on(source)
    assert (verdict.status, verdict.reason) == ("failed", "library"), str(verdict)


def test_the_solution_passes_and_the_stub_fails(verdict_on):
    exercise = judge.find("vector-add")
    assert verdict_on(exercise.solution).passed
    assert verdict_on(exercise.file).reason == "unwritten"


def test_the_lengths_follow_the_answers_block():
    solve = judge.solve_from("import triton, triton.language as tl\n" + answer("launch(a, b, c, n, 2048)"))
    lengths = set()
    assert judge.judge("vector-add", lambda a, b, c, n: (lengths.add(n), solve(a, b, c, n))).passed
    assert lengths >= {1, 2047, 2048, 2049, 3 * 2048, 3_125_000, 100_000_000}


def test_inputs_are_the_same_each_time_and_the_readers_seed_is_left_alone():
    seen = []
    for seed in range(2):
        torch.manual_seed(seed)
        before = torch.get_rng_state()
        judge.judge("vector-add", lambda a, b: seen.append((a.item(), b.item())))
        assert torch.equal(before, torch.get_rng_state())
    assert seen[0] == seen[1]


def test_checks_stay_on_whatever_the_environment_says(verdict_on, monkeypatch):
    monkeypatch.setenv("TILEWISE_SKIP", "bounds,races")
    assert verdict_on(NO_STORE_MASK).reason == "fault"


def test_judging_leaves_the_emulator_as_it_was(verdict_on):
    solve = judge.solve_from("import triton, triton.language as tl\n" + UNDEFINED)
    before = tilewise.emulator.get_stats()
    with tilewise.emulate() as trace:
        assert judge.judge("vector-add", solve).reason == "warning"
        assert (trace.launches, tilewise.emulator.get_stats()) == ([], before)
        with pytest.warns(tilewise.KernelWarning):
            solve(torch.ones(1), torch.ones(1), torch.ones(1), 1)
    assert len(trace.launches) == 1


def test_an_interrupt_gets_through():
    def solve(a, b):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        judge.judge("vector-add", solve)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            answer("pass", form="a, b, c"),
            "calls solve(a, b, c, n) or solve(a, b), but yours is solve(a, b, c)",
        ),
        (KERNEL + "solve = kernel", "needs its launcher"),
        ("solve = 3", "needs a function, but got int"),
        ("solve = torch.add", "built-in"),
    ],
)
def test_what_is_no_answer_cannot_be_judged(verdict_on, source, words):
    verdict = verdict_on(source)
    assert (verdict.status, verdict.reason) == ("error", "signature")
    assert words in verdict.headline


def test_what_the_emulator_lacks_is_no_failure(verdict_on):
    source = edited(PLAIN, "a + b,", "tl.inline_asm_elementwise('x', '=r,r', [a], tl.float32, True, 1),")
    verdict = verdict_on(source)
    assert (verdict.status, verdict.reason) == ("error", "unsupported")


def test_a_failure_names_the_elements_the_program_and_the_line(verdict_on):
    verdict = verdict_on(edited(PLAIN, "a + b,", "tl.where(offsets >= 256, a, a + b),"))
    assert verdict.title == "vector-add: failed at n = 257"
    assert verdict.headline == "Wrong value in c[256] (1 of 257 elements)."
    assert verdict.details[0].startswith("answer.py:9: program 2 wrote ")
    assert "9 | tl.store(c_ptr + offsets" in verdict.details[0]
    assert verdict.details[1] == "That is just a[256], unchanged."
    *_, before, at, _, _, overview = verdict.picture.splitlines()
    assert before.startswith("c[255]") and before.endswith("program 1")
    assert at.startswith("c[256]") and at.endswith("program 2  <- wrong")
    assert overview == "|" + "." * 63 + "x|"


def test_the_writer_is_followed_through_launches_and_copies(verdict_on):
    source = answer(
        "t = torch.empty_like(c)", "launch(a, b, t, n)", "launch(t, b, t, n)", "c.copy_(t.clone())"
    )
    assert "answer.py:9: program 0 of launch 2 wrote" in str(verdict_on(source))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (WRONG["floor grid"][0], "ran as 0 programs of 128 lanes: too few for 1 element"),
        (WRONG["no program id"][0], "does each program get offsets of its own"),
        (WRONG["c rebound"][0], "must write into the c that it is given"),
        (WRONG["a grid for one configuration"][0], "This was BLOCK: 64"),
        (WRONG["adds to what was there"][0], "nothing has written a starting value"),
        (WRONG["raises"][0], "answer.py:15: solve raised ZeroDivisionError"),
        (NO_KERNEL["a copy of torch's"], "answer.py:15: this runs PyTorch's add"),
        (answer("print('n is', n)"), "your code printed:\n    n is 1"),
        (edited(PLAIN, "c_ptr + offsets", "c_ptr + n - 1 - offsets"), "That value belongs in c[1]"),
    ],
    ids=range(9),
)
def test_a_failure_points_to_its_cause(verdict_on, source, words):
    assert words in str(verdict_on(source))


def test_a_kernel_that_prints_passes(verdict_on):
    assert verdict_on(edited(PLAIN, "    tl.store", "    if n == 1:\n        print('a', a)\n    tl.store"))

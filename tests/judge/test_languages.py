"""One judge for every language: the same mistake gets the same verdict, and a new language is one folder."""

import textwrap

import pytest

import tilewise
from tilewise import judge
from tilewise.core import cells, languages
from tilewise.cuda.toolchain import find_cxx

TRITON = """
import triton, triton.language as tl
@triton.jit
def kernel(a, b, c, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(c + i, tl.load(a + i, mask=i < n) + tl.load(b + i, mask=i < n), mask=i < n)
def solve(a, b, c, n):
    kernel[(GRID,)](a, b, c, n)
"""
CUDA = """
__global__ void kernel(const float* a, const float* b, float* c, int n) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}
extern "C" void solve(const float* a, const float* b, float* c, int n) { kernel<<<GRID, 256>>>(a, b, c, n); }
"""
TILELANG = """
from tilewise.tilelang import language as T, model
@model.jit
def kernel(a, b, c):
    n = T.dynamic("n")
    a: T.Tensor((n,), T.float32)
    with T.Kernel(GRID) as bx:
        for lane in T.Parallel(256):
            i = bx * 256 + lane
            c[i] = a[i] + b[i]
def solve(a, b, c, n):
    kernel(a, b, c)
"""
WHOLE = "(n + 255) // 256"
ANSWERS = [
    pytest.param(TRITON, "answer.py", id="triton"),
    pytest.param(
        CUDA, "answer.cu", id="cuda", marks=pytest.mark.skipif(not find_cxx(), reason="no C++ compiler")
    ),
    pytest.param(TILELANG, "answer.py", id="tilelang"),
]


def verdict_with(source, filename, grid=WHOLE, name="vector-add"):
    grid = grid.replace("//", "/") if filename.endswith(".cu") else grid
    return judge.judge(name, judge.solve_from(source.replace("GRID", grid), filename))


@pytest.mark.parametrize(("source", "filename"), ANSWERS)
@pytest.mark.parametrize(
    ("grid", "reason", "case"),
    [
        (WHOLE, "", ""),
        ("max(1, n // 256)", "unwritten", "n = 257"),
        (f"min(65535, {WHOLE})", "unwritten", "n = 100,000,000"),
    ],
)
def test_a_grid_gets_the_same_verdict_in_each(source, filename, grid, reason, case):
    verdict = verdict_with(source, filename, grid)
    assert (verdict.reason, verdict.case) == (reason, case), str(verdict)


@pytest.mark.parametrize(("source", "filename"), ANSWERS)
def test_a_wrong_value_is_drawn_in_each(source, filename):
    verdict = verdict_with(source.replace("] + b", "] - b").replace(") + tl", ") - tl"), filename)
    assert (verdict.reason, verdict.headline) == ("wrong", "Wrong value in c[0].")
    assert verdict.picture.splitlines()[0].split() == ["a", "b", "yours", "expected", "written", "by"]


@pytest.mark.parametrize(
    ("old", "new", "status", "reason", "words"),
    [
        ("bx * 256 + lane", "bx * 256 + lane * 1", "passed", "", "on the model of TileLang"),
        ("c[i] =", "c[lane] =", "failed", "fault", "program 1 writes c[0], which program 0 writes"),
        ("c[i] =", "c[i // 2] =", "failed", "fault", "writes c[0], which another of its lanes writes"),
        ("+ b[i]", "+ b[i] + c[i]", "failed", "wrong", "answer.py:10: program 0 wrote NaN"),
        (
            "c[i] = a[i] + b[i]",
            "c[i] = a[i] + b[i]; c[i] = c[i - 1] * 0 + c[i]",
            "failed",
            "fault",
            "reads c[0]",
        ),
        ("c[i] =", "c[i] = a[i] =", "failed", "input-changed", "changed by program 0"),
        ("kernel(a, b, c)\n", "kernel(a + b, b * 0, c)\n", "failed", "library", "this runs PyTorch's add"),
        (
            "kernel(a, b, c)\n",
            "kernel(a.double(), b, c)\n",
            "failed",
            "exception",
            "declared as torch.float32",
        ),
        ("+ b[i]", "+ B[i]", "failed", "exception", "NameError"),
        ("+ b[i]", "+ b[i] * T.dp4a(9.0)", "error", "unsupported", "answer.py:10: the model stops here"),
    ],
    ids=range(10),
)
def test_tilelang_on_the_model(old, new, status, reason, words):
    assert old in TILELANG
    verdict = verdict_with(TILELANG.replace(old, new), "answer.py")
    assert (verdict.status, verdict.reason) == (status, reason), str(verdict)
    assert words in str(verdict)


def test_a_triton_answer_beside_tilelang_is_still_triton():
    source = TILELANG.replace("kernel", "other") + TRITON.replace("c, n)\n", "c[None].T[:, 0], n)\n")
    assert "on the emulator" in verdict_with(source, "answer.py").headline


PTO_COPY = """
from tilewise import pto
@pto.kernel
def solve(out, x, n):
    tile = pto.Tile(pto.TileType.Vec, float, 1, n)
    pto.TASSIGN(tile, 0)
    for _ in range(LOADS):
        pto.TLOAD(tile, pto.GlobalTensor(x, pto.Shape(1, n)))
        pto.pipe_barrier(pto.PIPE_MTE2)
    pto.set_flag(pto.PIPE_MTE2, pto.PIPE_MTE3, pto.EVENT_ID0)
    pto.wait_flag(pto.PIPE_MTE2, pto.PIPE_MTE3, pto.EVENT_ID0)
    pto.TSTORE(pto.GlobalTensor(out, pto.Shape(1, n)), tile)
"""
COPY = """Computation(signatures=("out, x, n",), outputs=("out",), reference=lambda x: x,
    inputs=lambda case, draw: {"x": draw(), "n": case.elements},
    cases=lambda _: [Case((8,)), Case((64,))], MORE)"""
TILE_COPY = "__import__('tilewise.judge.pto').judge.pto.TileKernel" + COPY.removeprefix("Computation")
ONE_LOAD = "rule=lambda case, runs: 'Load once.' if runs[0].bytes_loaded > 4 * case.elements else None"


@pytest.mark.parametrize(
    ("more", "reason", "words"),
    [
        ("budget=lambda case: 8 * case.elements", "budget", "96 bytes of traffic, and the budget is 64"),
        (ONE_LOAD, "rule", "Load once."),
    ],
    ids=["budget", "rule"],
)
def test_a_pto_answer_is_held_to_the_budget_and_the_rule(make_exercise, verdict_on, more, reason, words):
    make_exercise(TILE_COPY.replace("MORE", more))
    once, twice = (verdict_on(PTO_COPY.replace("LOADS", loads), "made-up") for loads in "12")
    assert once.passed, str(once)
    assert (twice.reason, twice.case) == (reason, "n = 8")
    assert words in str(twice)


@pytest.mark.parametrize(
    ("spec", "suffix", "words"),
    [
        (COPY.replace("MORE", "cycles=lambda case: 9"), ".py", "a limit on cycles, .* in Triton"),
        (TILE_COPY.replace("MORE", "timed=Timed(Case((8,)), 'x', abs, 1)"), ".py", "a time on a GPU, .* PTO"),
        (TILE_COPY.replace("MORE", "").replace("out, x", "x"), ".py", "a returned tensor, .* in PTO"),
        (COPY.replace("MORE", "").replace("(64,)", "(64,), layout='strided'"), ".cu", "strided .* CUDA"),
        (COPY.replace("MORE", "language='cuda'"), ".py", "needs a solution.cu"),
        (COPY.replace("MORE", "language='fortran'"), ".py", "no language named 'fortran'"),
    ],
    ids=range(6),
)
def test_an_exercise_that_its_language_cannot_check_is_refused(make_exercise, spec, suffix, words):
    folder = make_exercise(spec)
    if suffix == ".cu":
        (folder / "solution.py").unlink()
        (folder / "solution.cu").write_text("// BEGIN SOLUTION\nint x;\n// END SOLUTION\n")
    with pytest.raises(judge.ExerciseError, match=words):
        judge.judge("made-up", lambda out, x, n: None)


def test_an_answer_in_a_language_that_lacks_a_check_is_not_judged(make_exercise):
    make_exercise(COPY.replace("MORE", "").replace("(64,)", "(64,), layout='strided'"))
    verdict = verdict_with(CUDA, "answer.cu", name="made-up")
    assert (verdict.status, verdict.reason) == ("error", "signature")
    assert "strided inputs" in verdict.headline


FIFTH = {
    "__init__": "",
    "syntax": """
        from tilewise.core.syntax import Syntax

        class Formula(str):
            pass

        class FormulaSyntax(Syntax):
            name, title, suffix, comment, language, blank = "text", "Formula", ".formula", "#", "formula", ""
            magic = "%%formula"
            load = lambda self, source, filename, first_line=1: Formula(source)
            is_unedited = lambda self, solve, stub: solve == stub
            load_kernel = fingerprint = None

        SYNTAX = FormulaSyntax()
    """,
    "adapter": """
        from tilewise.core.execution import Answer, Execution
        from tilewise.core.language import CasePlan, Language
        from tilewise.formula.syntax import SYNTAX, Formula

        class FormulaAnswer(Answer):
            def run(self, call):
                (output,) = call.outputs.values()
                output.copy_(eval(self.solve, dict(call.inputs)))
                return Execution()

        class FormulaLanguage(Language):
            name, title, syntax, cpu_name = "formula", "Formula", SYNTAX, "the calculator"
            plan = CasePlan(max_elements=1000)
            recognises = lambda self, solve: isinstance(solve, Formula)
            bind = lambda self, solve, forms: FormulaAnswer(solve, forms[0])

        LANGUAGE = FormulaLanguage()
    """,
}


def test_a_fifth_language_is_one_folder(tmp_path, monkeypatch, request):
    (tmp_path / "formula").mkdir()
    for module, source in FIFTH.items():
        (tmp_path / "formula" / f"{module}.py").write_text(textwrap.dedent(source))
    monkeypatch.setattr(tilewise, "__path__", [*tilewise.__path__, str(tmp_path)])
    languages._folders_with.cache_clear()
    request.addfinalizer(languages._folders_with.cache_clear)

    right, wrong = (
        judge.judge("vector-add", judge.solve_from(one, "a.formula")) for one in ("a + b", "a - b")
    )
    assert right.passed and "on the calculator, with up to 762 elements" in right.headline
    assert (wrong.reason, wrong.case) == ("wrong", "n = 1")
    assert cells.split("%%formula\na + b").source == "a + b"


def test_an_exercise_in_tilelang_says_so_to_an_answer_in_triton():
    verdict = verdict_with(TRITON, "answer.py", name="zeros-win")
    assert (verdict.reason, verdict.headline) == ("signature", "This exercise must be answered in TileLang.")


def test_a_tilelang_answer_may_use_tritons_helpers():
    source = f"import triton{TILELANG}".replace(
        "    kernel(a, b, c)", "    triton.cdiv(n, 2), kernel(a, b, c)"
    )
    assert "on the model of TileLang" in verdict_with(source, "answer.py").headline

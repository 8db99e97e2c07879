"""The page's requests, answered by real Pyodide."""

import pytest

from tilewise import judge
from tilewise.browser import outputs
from tilewise.core import paths

pytestmark = pytest.mark.slow

FIRST = """\
import torch
import tilewise
from tilewise import bench, viz
device = tilewise.setup()
import triton
import triton.language as tl"""
KERNEL = """\
@triton.jit
def double_kernel(x_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x_ptr + at, 2 * tl.load(x_ptr + at, at < n), at < n)"""
LAUNCHER = """\
def double(n, block=4):
    x = torch.ones(n, device=device)
    double_kernel[(triton.cdiv(n, block),)](x, n, block)
    return x"""
UNMASKED = KERNEL.replace("at, at < n)", "at)")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("1 + 1", "2"),
        ("1\n2", "2"),
        ("'é' * 2;  # Hidden.", ""),
        ("None", ""),
        ("", ""),
        ("if True:\n    1", ""),
        ("print('a', end='')\ndisplay(1)\n'b'", "a1'b'"),
        ("from __future__ import annotations\ndef f(x: Missing): pass\nf(1)", ""),
        ("import dataclasses\n@dataclasses.dataclass\nclass A:\n    x: int\nA(1)", "A(x=1)"),
        (
            "def f():\r\n    return 3\r\nimport inspect\r\nprint(inspect.getsource(f))",
            "def f():\n    return 3\n\n",
        ),
    ],
)
def test_a_cell_shows_what_a_notebook_would(worker, source, shown):
    reply = worker.run(source)
    assert (reply.ok, reply.text()) == (True, shown)


def test_the_namespace_lasts_until_a_reset(worker):
    worker.ask("run", id="a", source="x = 5")
    assert worker.ask("run", id="b", source="x").text("result") == "5"
    worker.ask("reset")
    assert "NameError" in worker.ask("run", id="b", source="x").error


def test_it_works_on_cpython_too_and_loads_no_other_language(start_worker):
    with start_worker("cpython") as worker:
        assert "because Python in the page has no GPU" in worker.run(FIRST).text()
        assert worker.run(FIRST, KERNEL, LAUNCHER, "double(2)").text() == "tensor([2., 2.])"
        assert (
            worker.run("import sys\n{'tilewise.cuda', 'tilewise.tilelang'} & {*sys.modules}").text()
            == "set()"
        )


def test_earlier_statements_run_silently_and_once(worker):
    page = [FIRST, "print('unused')", KERNEL, LAUNCHER + "\n1 / 0", "double(2)"]
    first, again = worker.run(*page), worker.run(*page)
    assert (first.ran_first, first.text()) == ([1, 3, 4], "tensor([2., 2.])")
    assert (again.ran_first, again.text()) == ([], "tensor([2., 2.])")


def test_a_kernel_alone_gets_the_names_in_its_annotations(worker):
    assert worker.run(FIRST, KERNEL).ok


def test_an_edit_to_an_earlier_cell_reaches_what_was_made_from_it(worker):
    page = [FIRST, KERNEL, LAUNCHER, "y = double(2)", "y"]
    worker.run(*page)
    page[1] = KERNEL.replace("2 *", "3 *")
    reply = worker.run(*page)
    assert (reply.ran_first, reply.text()) == ([2, 4], "tensor([3., 3.])")


def test_a_later_cell_does_not_change_an_earlier_ones_result(worker):
    page = ["x = [1]", "sum(x)", "x = [5]\nsum = max", "sum(x + [6])"]
    assert [worker.run(*page[:n]).text() for n in (4, 2, 4)] == ["6", "1", "6"]


def test_a_value_that_was_changed_in_place_is_made_again(worker):
    assert worker.run("x = []", "x.append(1)", "x").text() == "[1]"
    assert worker.run("x = []", "x.append(2)", "x").text() == "[2]"
    for _ in range(2):
        assert worker.run("x = []", "x.append(2)\nx").text() == "[2]"


def test_what_was_made_from_random_numbers_is_made_again_with_them(worker):
    page = ["import random\nx = random.random()", "y = 2 * x\nz = []", "z.append(x)", "[y / 2] == [x] == z"]
    assert [worker.run(*page[:n]).text() for n in (4, 1, 4)] == ["True", "", "True"]


def test_a_seed_is_set_again_with_the_rest_of_its_cell(worker):
    page = ["import random\nrandom.seed(1)\nx = random.random()", "x", "x = 0"]
    first, _, again = (worker.run(*page[:n]).text() for n in (2, 3, 2))
    assert first == again


def test_an_earlier_call_that_fails_does_not_stop_a_cell_that_only_shares_its_argument(worker):
    assert worker.run("x = [1]", "f = 1 / 0", "f(x)", "x").text() == "[1]"


def test_a_statement_that_rebinds_a_ready_name_is_undone(worker):
    page = ["x, y = 1, 2", "x = 3", "x", "x + y"]
    worker.run(*page[:3])
    worker.ask("run", id=0, source="del y")
    assert worker.run(*page).text() == "5"


@pytest.mark.parametrize(("broken", "name"), [("x = 1 / 0", "ZeroDivisionError"), ("x = (", "SyntaxError")])
def test_a_failure_in_an_earlier_cell_names_it(worker, broken, name):
    worker.run("x = 1", "x")
    reply = worker.run(broken, "print(x)")
    assert not reply.ok and not reply.text()
    assert reply.error.startswith("This cell needs cell 1, which failed") and name in reply.error
    assert worker.run("x = 2", "x").text() == "2"


def test_a_name_from_a_cell_that_cannot_run_is_explained(worker):
    reply = worker.run('%%cuda\nextern "C" void host(int n) {}', "host(1)")
    assert "uses host from cell 1, and that needs a CUDA compiler" in reply.error


def test_a_traceback_has_only_the_readers_lines(worker):
    error = worker.run("import json\ndef load():\n    return json.loads('{')", "load()").error
    assert [line for line in error.splitlines() if "File" in line] == [
        '  File "cell 2", line 1, in <module>',
        '  File "cell 1", line 3, in load',
    ]
    assert "return json.loads('{')" in error and "JSONDecodeError: Expecting" in error


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = 1\ndef f(:", 'File "cell 1", line 2'),
        ("print(1)\nreturn", "'return' outside function"),
        ("%time 1", "only in the notebook"),
        ("!pip install x", "only in the notebook"),
        ("import matplotlib", "no module named 'matplotlib'"),
        ("import torch\ntorch.ones(1, device='cuda')", "The page has no GPU"),
        ("import tilewise.cuda\ntilewise.cuda.compile('extern \"C\" void f() {}').f()", "A browser has none"),
        ("input()", "cannot wait for typed input"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("def f():\n    f()\nf()", "RecursionError"),
        ("length = 1\nlenght", "Did you mean: 'length'?"),
        ("try:\n    1 / 0\nexcept Exception:\n    [][0]", "ZeroDivisionError"),
        ("raise ValueError('x' * 10**6)", "xxx\n…\nxxx"),
        ("x = '\0'", "null bytes"),
    ],
)
def test_mistakes_get_a_message(worker, source, said):
    reply = worker.run(source)
    assert (reply.ok, reply.types) == (False, ["error"])
    assert said in reply.error


@pytest.mark.parametrize(
    "source",
    [
        "torch.zeros(10**9)",
        "torch.empty(10**6, 10**6)",
        "torch.arange(2**32 + 5)",
        "torch.randn(2**40)",
        "torch.ones(2**16, 1) + torch.ones(2**16)",
        "import numpy\nnumpy.ones(2**31)",
        "[0] * 10**10",
    ],
)
def test_a_huge_allocation_is_explained_and_python_goes_on(worker, source):
    error = worker.run(FIRST, source).error
    assert "MemoryError" in error and "Use smaller sizes" in error
    assert worker.run(FIRST, "torch.ones(1)").ok


def test_a_fault_gives_its_diagnosis_and_figure(worker):
    reply = worker.run(FIRST, UNMASKED, LAUNCHER, "double(10)")
    assert (reply.ok, reply.types) == (False, ["error", "html"])
    assert reply.error.startswith("KernelFault: cell 2, line 4: program 2 reads x_ptr[10]")


def test_a_warning_shows_at_every_run_unless_it_is_filtered(worker):
    source = "import warnings\nwarnings.warn('Mind the gap')"
    for _ in range(2):
        assert worker.run(source).text("stderr") == "cell 1:2: UserWarning: Mind the gap\n"
    assert not worker.run("import warnings\nwarnings.filterwarnings('ignore', 'Mind')", source).text()


def test_only_tilewises_own_objects_show_as_markup(worker):
    source = """\
from IPython.display import HTML, display
class Mine(viz.Figure):
    def __init__(self): pass
    def __repr__(self): return "mine"
    def _repr_html_(self): return "<b>"
display(HTML("<i>"), Mine(), {"text/html": "<u>"}, raw=True)"""
    reply = worker.run(FIRST, source)
    assert (set(reply.types), reply.text()) == ({"text"}, "<i>mine{'text/html': '<u>'}")
    assert worker.run(FIRST, "bench.experiment('masked lanes')").types == ["html"]


@pytest.mark.parametrize(
    "source", ["print('x' * 10**7)", "for _ in range(10**4): print()", "for _ in range(10**4): display(1)"]
)
def test_output_has_a_limit_and_an_error_still_shows(worker, source):
    reply = worker.run(f"{source}\n1 / 0")
    assert len(reply.text("stdout", "result")) <= outputs.MAX_CHARACTERS
    assert len(reply.outputs) <= outputs.MAX_MESSAGES + 2
    assert reply.text("stderr").count("left out") == 1 and "ZeroDivisionError" in reply.error


def test_a_timing_cell_shows_the_records(worker):
    source = "from tilewise.kernels.add.triton_1_block import add\nviz.timings(bench.measure('add', add))"
    reply = worker.run(FIRST, source)
    assert "were recorded on the book's" in reply.text() and reply.types[-1] == "html"


def test_controls_rerun_the_kernel(worker):
    reply = worker.run(
        FIRST, UNMASKED, LAUNCHER, "tilewise.explore(viz.grid, double, n=range(8, 17), block=[4, 2])"
    )
    assert reply.types == ["controls", "html"]
    (shown,) = reply.of("controls")
    n, block = shown["controls"]
    assert (n["kind"], n["options"][n["value"]]) == ("slider", "12")
    assert block == {"name": "block", "kind": "buttons", "options": ["4", "2"], "value": 0}

    def change(**values):
        return worker.ask("control", widget=shown["widget"], values=values)

    faulted = change(n=2)
    assert faulted.ok and "reads x_ptr[10]" in faulted.text()
    assert {one["widget"] for one in faulted.outputs} == {shown["widget"]}
    assert change(block=1).types == ["html"]
    assert not any(change(**bad).ok for bad in ({"n": 9}, {"n": -1}, {"n": "1"}, {"m": 0}))
    worker.ask("reset")
    assert "Run their cell again" in change(n=0).error


def test_a_verdict_has_its_status_and_the_statements_that_the_answer_uses(worker):
    exercise = judge.find("find-the-owner")
    check = "\ntilewise.check('find-the-owner', solve)"
    helper = "@staticmethod\ndef right(*args):\n    return 0"
    for source, status in ((exercise.stub, "unsolved"), (exercise.solution, "passed")):
        reply = worker.run(FIRST, source + check)
        assert reply.types == ["verdict"] and reply.of("verdict")[0]["status"] == status
    wrong = "def solve(n, block_size, offset):\n    return right()"
    (verdict,) = worker.run(FIRST, f"unused = 1\n{helper}", wrong + check).of("verdict")
    assert (verdict["exercise"], verdict["status"]) == ("find-the-owner", "failed")
    assert verdict["needs"] == ["import tilewise", helper]


def script(kernel):
    imports = "import torch, triton, triton.language as tl\ndevice = 'cuda'"
    return f"{imports}\n{kernel}\n{LAUNCHER}\nif __name__ == '__main__':\n    print(double(10).sum().item())"


def test_the_playground_gives_output_a_report_and_figures(worker):
    reply = worker.ask("explain", source=script(KERNEL))
    assert (reply.ok, reply.text()) == (True, "20.0\n")
    report, *figures = (one["html"] for one in reply.of("html"))
    assert "double_kernel" in report and "40 B loaded" in report
    assert figures and all("tw-figure" in one for one in figures)
    assert "NameError" in worker.run("double").error


def test_the_playground_diagnoses_a_fault_and_escapes_the_source(worker):
    reply = worker.ask("explain", source=script(UNMASKED + "  # <b>"))
    assert not reply.ok and "playground.py:6: program 2 reads x_ptr[10]" in reply.error
    (report,) = (one["html"] for one in reply.of("html") if "tw-report" in one["html"])
    assert "# &lt;b&gt;" in report and "<b>" not in report


def test_the_playground_draws_a_pto_kernel_and_its_hazard(worker):
    kernel = (paths.KERNELS / "add/pto_1_tiles.py").read_text("utf-8")
    source = f"{kernel}\nadd(torch.ones(5), torch.ones(5))"
    reply = worker.ask("explain", source=source)
    assert (reply.ok, reply.types) == (True, ["text", "html", "html"]) and "no hazards" in reply.text()
    broken = worker.ask("explain", source=source.replace("wait_flag(PIPE_MTE2, PIPE_V, 0)", "pass"))
    assert (broken.ok, broken.types) == (False, ["error", "html"]) and "HazardError" in broken.error


def test_the_playground_says_when_nothing_was_launched(worker):
    assert "launched no kernel" in worker.ask("explain", source="x = 1").text("stderr")


@pytest.mark.parametrize(
    "line", ["{", "[]", '{"op": "run"}', '{"op": "run", "source": "1", "earlier": [1]}', '{"op": "other"}']
)
def test_a_bad_request_is_refused(worker, line):
    reply = worker.send(line)
    assert (reply.ok, reply.types) == (False, ["error"])

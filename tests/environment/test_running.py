"""`tilewise run` and `pytest --tilewise` on a project that was written for a GPU."""

import importlib.util

import pytest

WARNED = "careless_sum[(1,)](torch.ones(4, device='cuda'), 3, 4)"


def test_a_cpu_tensor_is_refused_once_the_device_is_in_use(project):
    script = """
        double[(1,)](host := torch.ones(4), 4, 4)
        double[(1,)](there := host.cuda(), 4, 4)
        print(host.tolist(), there.tolist(), torch.cuda.is_available())
        double[(1,)](host, 4, 4)
    """
    done = project("tilewise run main.py", main=script)
    assert (done.returncode, done.stdout) == (1, "[2.0, 2.0, 2.0, 2.0] [4.0, 4.0, 4.0, 4.0] True\n")
    assert 'main.py", line 6' in done.stderr and "x_ptr is on the CPU" in done.stderr


def test_a_module_gets_its_arguments_and_strict_sees_through_filters(project):
    script = (
        f"import sys, warnings\nwarnings.simplefilter('ignore')\n{WARNED}\nprint(sys.argv[1:])\nsys.exit(0)"
    )
    lax, strict = (project(f"tilewise run {flag} -m main -x 1", main=script) for flag in ("", "--strict"))
    assert (lax.returncode, lax.stdout, strict.returncode) == (0, "['-x', '1']\n", 1)
    assert "1 warning" in strict.stderr and "ops.py:13" in strict.stderr


def test_the_stand_in_can_be_turned_off(project):
    done = project(
        "tilewise run --no-cuda main.py", main="print(torch.cuda.is_available())\nraise SystemExit(3)"
    )
    assert (done.returncode, done.stdout) == (3, "False\n")


def test_the_debugger_opens_in_a_kernel(project):
    script = """
        @triton.jit
        def kernel():
            lanes = tl.program_id(0) + tl.arange(0, 2)
            breakpoint()
            lanes += 1

        kernel[(5,)]()
    """
    done = project("tilewise run --debug 3 main.py", "p lanes.tolist()\nc\n", main=script)
    assert done.returncode == 0 and "kernel()\n-> lanes += 1\n(Pdb) [3, 4]" in done.stdout


def test_what_libraries_put_around_their_kernels(project):
    script = """
        import tilewise, triton.profiler as proton
        from torch._inductor.runtime import triton_helpers
        from torch.library import triton_op, wrap_triton

        @triton_op("mine::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            wrap_triton(double)[(1,)](y := x.clone(), len(x), 4)
            return y

        @triton.jit
        def backwards(x_ptr, out_ptr):
            i = tl.arange(0, 4)
            tl.store(out_ptr + i, triton_helpers.maximum(tl.load(x_ptr - i), 1.0))

        class End:
            dtype = torch.float32
            def data_ptr(self):
                return x.data_ptr() + 12

        x = torch.arange(4.0, device=tilewise.setup())
        with proton.scope("all"), triton.knobs.language.scope():
            triton.knobs.language.fp32_default = "ieee"
            backwards[(1,)](End(), out := torch.empty_like(x))
        print(twice(x).tolist(), out.tolist(), triton.knobs.language.fp32_default)
        state = torch.cuda.default_generators[0].get_state()
        state.view(torch.int64)[1] += 4
        torch.cuda.default_generators[0].set_state(state)
        print(torch.cuda.default_generators[0].get_offset())

        sweep = triton.testing.Benchmark(["n"], [8, 2, 4], "who", ["a", "b"], ["A", "B"], "plot", {"k": 1})
        triton.testing.perf_report(sweep)(lambda n, who, k: print(n, who, k)).run(print_data=True)
    """
    done = project("tilewise run main.py", main=script)
    wanted = "[0.0, 2.0, 4.0, 6.0] [3.0, 2.0, 1.0, 1.0] None\n4\n2 a 1\n2 b 1\nplot: ran at n = 2 only."
    assert done.returncode == 0 and wanted in done.stdout, done.stderr


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton's compiler")
def test_a_launch_has_the_real_compilers_code_and_keeps_no_tensor(project):
    script = """
        import weakref
        x = torch.ones(1024, device="cuda")
        aligned, odd = (double[(1,)](one, 512, 512) for one in (x, x[1:]))
        alive = weakref.ref(x)
        del x
        print(alive(), ["ld.global.v4" in one.asm["ptx"] for one in (aligned, odd)], aligned.n_regs > 1)
    """
    done = project("tilewise run main.py", main=script)
    assert done.stdout == "None [True, False] True\n", done.stderr


def test_pytest_runs_a_suite_for_a_gpu(project):
    suite = f"""
        import pytest
        pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

        def test_right():
            double[(1,)](x := torch.ones(4).cuda(), 4, 4)
            assert x.sum() == 8

        def test_overrun():
            double[(1,)](torch.ones(3).cuda(), 4, 4)

        def test_warned():
            {WARNED}
    """
    done = project("pytest --tilewise", test_ops=suite, conftest="assert torch.cuda.device_count() == 1")
    assert "1 failed, 2 passed" in done.stdout and "kernels run on the emulator" in done.stdout, done.stdout
    assert "reads x_ptr[3]" in done.stdout
    assert "2 failed, 1 passed" in project("pytest --tilewise --strict -W ignore -n 1").stdout
    assert "no check called 'race'" in project("pytest --tilewise-skip race").stderr

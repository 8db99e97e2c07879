import pytest
import torch

from tilewise import bench
from tilewise.bench import catalog
from tilewise.bench.checking import check_case
from tilewise.bench.spec import Case

ADD, GELU = catalog.load_spec("add"), catalog.load_spec("gelu")


def with_element(value):
    def launcher(x, y):
        out = x + y
        out[7] = value
        return out

    return launcher


@pytest.mark.parametrize(
    ("launcher", "message"),
    [
        (with_element(float("nan")), "in 1 of 10 elements. The first is element 7: nan"),
        (with_element(float("inf")), "element 7: inf"),
        (lambda x, y: (x + y) * (1 + 1e-6), "in 10 of 10 elements"),
        (lambda x, y: x.add_(y), "changed input 1"),
        (lambda x, y: None, "returned NoneType"),
        (lambda x, y: (x + y, x), "2 results, not 1"),
        (lambda x, y: (x + y)[None], r"shape \(1, 10\)"),
        (lambda x, y: (x + y).double(), "dtype torch.float64"),
        (lambda x, y: (x + y).to("meta"), "device meta"),
    ],
)
def test_wrong_results_are_refused(launcher, message):
    with pytest.raises(bench.WrongResult, match=f"wrong for n=10 fp32: .*{message}"):
        check_case(ADD, launcher, Case((10,)), "cpu")


@pytest.mark.parametrize(
    "allocate", [torch.empty_like, lambda x: torch.empty(x.shape), lambda x: x.new_empty(x.shape)]
)
def test_an_unwritten_element_is_nan_whatever_the_memory_held(allocate):
    def all_but_the_last(x, y):
        out = allocate(x)
        out[:-1] = (x + y)[:-1]
        return out

    with pytest.raises(bench.WrongResult, match=r"element 999: nan .* no program wrote it"):
        check_case(ADD, all_but_the_last, Case((1000,)), "cpu")


def test_a_fault_past_the_first_chunk_is_found_and_placed():
    n = 2**22 + 3
    with pytest.raises(bench.WrongResult, match=f"in 1 of {n:,} elements. The first is element {n - 1:,}"):
        check_case(ADD, lambda x, y: (x + y).index_fill_(0, torch.tensor([n - 1]), 99), Case((n,)), "cpu")


@pytest.mark.parametrize("op", catalog.operations())
def test_tolerances_accept_pytorchs_own_answer(op):
    spec = catalog.load_spec(op)
    for case in dict.fromkeys(case for own in (spec, *spec.variants.values()) for case in own.checks):
        check_case(spec, spec.peer, case, "cpu")


@pytest.mark.parametrize(
    ("launcher", "case"),
    [
        (torch.nn.functional.gelu, Case((1025,))),
        (torch.zeros_like, Case((1025,), values="tiny")),
        (lambda x: GELU.peer(x.half()).float(), Case((1025,))),
        (torch.relu, Case((1025,), torch.bfloat16)),
    ],
    ids=["the erf form", "zeros for tiny values", "fp16 arithmetic", "relu in bf16"],
)
def test_gelus_tolerance_refuses_near_misses(launcher, case):
    with pytest.raises(bench.WrongResult):
        check_case(GELU, launcher, case, "cpu")


def test_cases_are_as_awkward_as_they_say():
    def first(case):
        return ADD.make_inputs(case, "cpu")[0]

    state = torch.get_rng_state()
    assert first(Case((5,), layout="strided")).stride() == (2,)
    transposed = first(Case((3, 5), layout="transposed"))
    assert (transposed.shape, transposed.stride()) == ((3, 5), (1, 3))
    assert first(Case((99,), values="negative")).max() < 0
    assert first(Case((99,), values="large")).max() > 50
    assert not torch.equal(*ADD.make_inputs(Case((5,)), "cpu"))
    assert torch.equal(torch.get_rng_state(), state)

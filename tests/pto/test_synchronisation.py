"""Seeded properties of the hazard finder, auto mode and `synchronise`, on random instruction lists.

The oracle shares nothing with the machine: it builds the graph of starts and finishes, and searches it.
"""

import itertools
import random
import warnings
from collections import Counter, defaultdict

import numpy as np
import pytest

from tilewise import KernelWarning, pto
from tilewise.pto import Call, GlobalTensor, Loop, Shape, Sync, Tile, TileType
from tilewise.pto.records import Flag

NAMES = {
    "UB": ["u0", "u1", "u2"],
    "L1": ["m0", "m1"],
    "L0A": ["a0", "a1"],
    "L0B": ["b0"],
    "L0C": ["c0"],
    "GM": ["g0", "g1", "g2"],
}
FILL = [
    *(Call("TLOAD", (name, "g0")) for name in NAMES["UB"]),
    *(Call("TLOAD_MAT", (name, "g1")) for name in NAMES["L1"]),
    *(Call("TMOV_M2L", (name, "m0")) for name in NAMES["L0A"]),
    Call("TMOV_M2R", ("b0", "m1")),
    Call("TMATMUL", ("c0", "a0", "b0")),
]
KEYS = [
    "TLOAD",
    "TLOAD",
    "TADD",
    "TMAX",
    "TSTORE_VEC",
    "TLOAD_MAT",
    "TMOV_M2L",
    "TMOV_M2R",
    "TMATMUL_ACC",
    "TSTORE_ACC",
]


def random_calls(rng, most):
    keys = rng.choices(KEYS, k=rng.randint(1, most))
    return [
        Call(key, tuple(rng.choice(NAMES[one.buffer]) for one in pto.INSTRUCTIONS[key].operands))
        for key in keys
    ]


def random_list(rng):
    inner = [Loop("j", random_calls(rng, 3))] * rng.randint(0, 1)
    return [*FILL, Loop("i", [*random_calls(rng, 4), *inner, *random_calls(rng, 2)]), *random_calls(rng, 2)]


def run(items, trips=None, **options):
    """The run, with or without hazards, and the global tensors after it."""

    def body(*pointers):
        operands = {
            name: GlobalTensor(one, Shape(16, 16)) for name, one in zip(NAMES["GM"], pointers, strict=True)
        }
        for kind in TileType:
            for place, name in enumerate(NAMES.get(kind, ())):
                operands[name] = Tile(kind, float, 16, 16)
                pto.TASSIGN(operands[name], 1024 * place)
        pto.issue(items, operands, trips)

    memory = np.random.default_rng(0).uniform(-0.3, 0.3, (3, 16, 16)).astype(np.float32)
    try:
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            return pto.kernel(body, **options)[1](*memory), memory
    except pto.HazardError as error:
        return error.run, memory


def without(items, gone):
    kept = (item for item in items if not gone(item))
    return [Loop(item.index, without(item.body, gone)) if isinstance(item, Loop) else item for item in kept]


def syncs(items):
    for item in items:
        yield from syncs(item.body) if isinstance(item, Loop) else [item] * isinstance(item, Sync)


def oracle(items):
    """What is wrong with a flat list: "stuck", "unordered", "left over" or None."""
    edges, flags = defaultdict(set), defaultdict(lambda: {"set_flag": [], "wait_flag": []})
    pipes = [item.row.pipe if isinstance(item, Call) else item.pipe for item in items]
    for (i, first), (j, second) in itertools.combinations(enumerate(items), 2):
        if pipes[i] == pipes[j] or "ALL" in (pipes[i], pipes[j]):
            edges["start", i].add(("start", j))
            if isinstance(first, Sync) and first.name != "set_flag":
                edges["end", i].add(("start", j))
            # The products here are of one box, too small for the cube to order them by itself.
            if isinstance(second, Sync) and second.name != "wait_flag":
                edges["end", i].add(("end", j))
    for i, item in enumerate(items):
        edges["start", i].add(("end", i))
        if isinstance(item, Sync) and item.flag:
            flags[item.flag][item.name].append(i)
    for calls in flags.values():
        if len(calls["wait_flag"]) > len(calls["set_flag"]):
            return "stuck"
        for i, j in zip(calls["set_flag"], calls["wait_flag"], strict=False):
            edges["end", i].add(("end", j))
    after = {}
    for i in range(len(items)):
        seen, todo = set(), [("end", i)]
        while todo:
            new = edges[todo.pop()] - seen
            seen |= new
            todo += new
        after[i] = seen
    if any(("end", i) in seen for i, seen in after.items()):
        return "stuck"
    for (i, first), (j, second) in itertools.combinations(enumerate(items), 2):
        if isinstance(first, Call) and isinstance(second, Call) and ("start", j) not in after[i]:
            shared = {*first.writes} & {*second.reads, *second.writes} or {*first.reads} & {*second.writes}
            if shared:
                return "unordered"
    return "left over" if any(len(c["set_flag"]) > len(c["wait_flag"]) for c in flags.values()) else None


def test_the_machine_agrees_with_a_search_of_the_graph():
    seen = Counter()
    for seed in range(250):
        rng = random.Random(seed)
        items = pto.synchronise([*FILL, *random_calls(rng, 7)])
        for _ in range(rng.randint(0, 2)):
            sync = items.pop(
                at := rng.choice([at for at, item in enumerate(items) if isinstance(item, Sync)])
            )
            match rng.randrange(6):
                case 0:
                    pass
                case 1:
                    items[at:at] = [Sync("pipe_barrier", pto.PIPE_ALL, None, sync.reason)]
                    items = without(
                        items, lambda one, sync=sync: sync.flag and getattr(one, "flag", 0) == sync.flag
                    )
                case 2 if sync.flag:
                    items[at:at] = [
                        sync,
                        Sync("set_flag", sync.pipe, Flag(sync.pipe, pto.PIPE_S, 7), sync.reason),
                    ]
                case _:
                    items.insert(max(0, at + rng.randint(-6, 6)), sync)
        kinds = [hazard.kind for hazard in run(items)[0].hazards]
        said = (
            {"endless wait": "stuck", "flag left over": "left over"}.get(kinds[0], "unordered")
            if kinds
            else None
        )
        assert said == oracle(items), f"seed {seed}\n{pto.listing(items)}"
        seen[said] += 1
    assert len(seen) == 4 and min(seen.values()) >= 10, seen


@pytest.mark.parametrize("seed", range(16))
def test_synchronise_is_enough_for_any_iteration_count_and_is_minimal(seed):
    rng, target = random.Random(seed), "A5" if seed % 4 == 3 else "A3"
    bare = random_list(rng)
    items = pto.synchronise(bare, target)
    assert pto.listing(without(items, lambda item: isinstance(item, Sync))) == pto.listing(bare)
    for i, j in [(0, 0), (1, 0), (1, 1), (3, 0), (2, 1), (4, 3)]:
        result, memory = run(items, {"i": i, "j": j}, target=target)
        assert not result.hazards and not result.warnings
        np.testing.assert_array_equal(memory, run(bare, {"i": i, "j": j}, auto=True, target=target)[1])
    trips = [{"i": i, "j": j} for i in (2, 1, 0) for j in (2, 1, 0)]
    for reason in {sync.reason: None for sync in syncs(items)}:
        fewer = without(items, lambda item, reason=reason: getattr(item, "reason", None) is reason)
        kinds = (hazard.kind for one in trips for hazard in run(fewer, one, target=target)[0].hazards)
        assert "after" in next(kinds, ""), reason


@pytest.mark.parametrize("seed", range(12))
def test_removing_any_of_auto_modes_steps_is_reported_with_its_fix(seed):
    rng = random.Random(seed)
    calls = [*FILL, *random_calls(rng, 10)]
    steps, remaining = run(calls, auto=True)[0].cores[0].steps, iter(calls)
    items = [next(remaining) if step.key else Sync(step.name, step.pipe, step.flag, None) for step in steps]
    assert oracle(items) is None
    for at, step in enumerate(steps):
        if not step.key:
            assert run(items[:at] + items[at + 1 :])[0].hazards, at
        if step.name in ("wait_flag", "pipe_barrier"):
            fewer = [item for place, item in enumerate(items) if place not in (at, step.signal)]
            hazard = run(fewer)[0].hazards[0]
            assert (hazard.flag and hazard.flag[:2]) == (step.flag and step.flag[:2]), at


def test_more_signals_under_way_than_there_are_ids():
    loads = [Call("TLOAD", (f"t{at}", "x")) for at in range(12)]
    items = [Loop("i", [*loads, *(Call("TEXP", (f"t{at}", f"t{at}")) for at in range(12))])]

    def body(x, items):
        tiles = {f"t{at}": Tile(TileType.Vec, float, 1, 8) for at in range(12)}
        for at, tile in enumerate(tiles.values()):
            pto.TASSIGN(tile, 32 * at)
        pto.issue(items, tiles | {"x": GlobalTensor(x, Shape(8))}, {"i": 3})

    for auto in (False, True):
        result = pto.kernel(body, auto=auto)[1](np.ones(8, np.float32), pto.synchronise(items))
        assert not result.warnings
        assert max(step.flag.id for step in result.cores[0].steps if step.flag) >= 6


def test_a_report_about_a_list_gives_its_lines():
    (hazard,) = run([FILL[0], Loop("i", [Call("TSTORE_VEC", ("g1", "u0"))])], {"i": 1})[0].hazards
    assert hazard.message.startswith("list:3: read after write: TSTORE on pipe MTE3 reads u0")
    assert "    1 | TLOAD(u0, g0)" in hazard.message


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Call("TSTORE", ("g0", "u0")), "TSTORE_ACC or TSTORE_VEC"),
        (lambda: Call("TADD", ("u0", "u0", 1)), r"TADD\(dst, a, b\)"),
        (lambda: pto.synchronise(pto.synchronise(FILL)), "already"),
        (lambda: pto.synchronise([Loop("i", [Loop("i", [])])]), "its own index"),
        (lambda: pto.synchronise(FILL * 200), "at most 1,000 calls"),
        (lambda: run([Loop("i", [])]), "how often"),
        (lambda: run([Call("TLOAD", ("m0", "g0"))]), "make it TLOAD_MAT"),
        (lambda: run([Call("TLOAD", ("nobody", "g0"))]), "'nobody'"),
    ],
)
def test_a_bad_list_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()

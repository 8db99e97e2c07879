"""Whose each file is, and which exercise it answers. No answer is run here."""

import unicodedata

import pytest

from tilewise import judge
from tilewise.grading.folder import scan_class
from tilewise.grading.matching import match
from tilewise.grading.sheet import NOT_JUDGED

PLAIN = "def solve(p, q, r, size): pass\n"


@pytest.fixture
def matched(save, tmp_path):
    def matched(files, *chosen):
        for name, content in files.items():
            save(content, f"class/{name}")
        matched.class_folder = scan_class(tmp_path / "class", list(judge.exercises()), tmp_path)
        rows = match(matched.class_folder, chosen)
        return [
            (
                row.found.student.name,
                row.exercise,
                row.matched_by if row.result is NOT_JUDGED else row.result.reason,
            )
            for row in rows
        ]

    return matched


def test_each_kind_of_evidence(code, matched):
    files = {
        "a_pad.ipynb": [judge.find("softplus").cell, judge.find("swiglu").cell],
        "b.py": f"# Tilewise exercise: pad\n{PLAIN}",
        "c - VectorAdd.PY": PLAIN,
        "d.py": judge.find("softplus").solution,
        "e.py": code.right.replace("(a, b, c, n)", "(A, B, C, N)"),
        "padraig.py": PLAIN,
    }
    assert matched(files) == [
        ("a", "softplus", "check call"),
        ("a", "swiglu", "check call"),
        ("b", "pad", "marker"),
        ("c", "vector-add", "name"),
        ("d", "softplus", "signature"),
        ("e", "vector-add", "signature"),
        ("padraig", "", "ambiguous"),
    ]


def test_plain_files_follow_a_class_that_agrees(code, matched):
    textbook = code.right.replace("a, b, c, n", "x, y, out, n")
    files = {"a.py": code.right, "b.py": textbook, "c.py": "def solve(:", "d.py": "print('hello')"}
    expected = ["signature", "assumed", "syntax", "no-answer"]
    assert matched(files) == [(name, "vector-add", how) for name, how in zip("abcd", expected, strict=True)]


def test_a_class_of_plain_files_is_assumed_to_answer_the_first_exercise(matched):
    assert matched({"a.py": PLAIN}) == [("a", "vector-add", "assumed")]


def test_so_is_one_that_uses_the_names_of_the_first_chapter(code, matched):
    assert matched({"a.py": code.right.replace("a, b, c, n", "x, y, out, n")}) == [
        ("a", "vector-add", "assumed")
    ]


def test_nothing_is_assumed_if_another_exercise_has_those_parameters(matched):
    assert matched({"a.py": "def solve(x, y, out, n): pass"}) == [("a", "", "ambiguous")]


def test_a_mistyped_name_is_left_to_the_instructor(matched):
    files = {"a.py": f"{PLAIN}tilewise.check('sofplus', solve)"}
    assert matched(files) == [("a", "", "unknown-exercise")]


def test_the_option_overrides(matched):
    files = {
        "a.py": f"# Tilewise exercise: pad\n{PLAIN}",
        "b/softplus.py": PLAIN,
        "b/pad.py": PLAIN,
    }
    assert matched(files, "softplus") == [("a", "softplus", "option"), ("b", "softplus", "option")]
    assert "b/pad.py" in matched.class_folder.skipped


def test_a_folder_a_student_and_all_that_is_skipped(code, matched):
    accented = unicodedata.normalize("NFD", "Zoë Ng")
    clutter = ["__MACOSX/._x.py", "b/.ipynb_checkpoints/x.ipynb", "b/env/pyvenv.cfg", "c/report.pdf"]
    files = {f"{accented}/week 1/x.py": code.right, "b/x.ipynb": [code.right], "b/util.py": "x = 1"}
    found = matched({f"unzipped/{name}": text for name, text in (files | dict.fromkeys(clutter, "")).items()})
    assert sorted(student for student, _, _ in found) == ["Zoë Ng", "b"]
    assert sorted(student.name for student in matched.class_folder.students) == ["Zoë Ng", "b", "c"]
    assert {name.removeprefix("unzipped/") for name in matched.class_folder.skipped} == {
        "__MACOSX/",
        "b/.ipynb_checkpoints/",
        "b/env/",
        "b/util.py",
        "c/report.pdf",
    }


def test_a_folder_an_exercise(matched):
    files = {"pad/a.py": PLAIN, "softplus/a.py": PLAIN}
    assert matched(files) == [("a", "pad", "name"), ("a", "softplus", "name")]


def test_a_class_of_one_keeps_its_student(matched):
    assert matched({"a/pad.py": PLAIN, "a/util.py": "x = 1"}) == [("a", "pad", "name")]

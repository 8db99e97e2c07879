"""Each system's export, named as that system names it, gives every student one row for each exercise."""

import pytest

from tilewise import judge

PDF = b"%PDF-1.7 a scan"
STUB = judge.find("vector-add").file


def brief(rows, *columns):
    return [tuple(row[name].removeprefix("'") for name in columns) for row in rows]


@pytest.mark.parametrize("name", ["submissions.zip", "submissions"])
def test_canvas(name, graded, code, zipped):
    files = {
        "lovelaceada_11_901_answer.py": f"from helper import BLOCK\n{code.right.replace('64', 'BLOCK')}",
        "lovelaceada_11_850_helper.py": "BLOCK = 3",
        "lovelaceada_11_902_helper-1.py": "BLOCK = 64",
        "lovelaceada_11_903_report.pdf": PDF,
        "hoppergrace_LATE_12_910_vector_add-1.py": code.right,
        "hoppergrace_12_99_vector_add.py": code.wrong,
        "turingalan_13_920_answer.py": code.right,
        "turingalan_13_1000_answer (1).py": code.wrong,
        "lijun_14_930_hw.zip": zipped({"hw/mine.py": code.right, "hw/vector-add.py": STUB}),
        "lijun_15_940_scan.pdf": PDF,
        "müllerzoë_16_text.html": "<p>def solve()</p>",
        "knuthdon_17_950_hw.ipynb": '{"cells": [',
        "kayalan_18_960_vector-add.py": STUB,
        "starter.py": STUB,
    }
    rows = graded(files, name=name)
    assert brief(rows, "student", "student_id", "late", "score", "reason") == [
        ("hoppergrace", "12", "yes", "1", ""),
        ("kayalan", "18", "no", "0", "unsolved"),
        ("knuthdon", "17", "no", "", "unreadable"),
        ("lijun", "14", "no", "1", ""),
        ("lijun", "15", "no", "", "unreadable"),
        ("lovelaceada", "11", "no", "1", ""),
        ("müllerzoë", "16", "no", "", "unreadable"),
        ("turingalan", "13", "no", "0", "fault"),
    ]
    assert set(brief(rows, "exercise", "format")) == {("vector-add", "tilewise-grades/2")}
    assert rows[3]["file"] == "lijun_14_930_hw.zip/hw/mine.py"
    assert "scan.pdf is not a .py" in rows[4]["feedback"]
    assert "turingalan_13_920_answer.py is an earlier attempt" in rows[7]["feedback"]
    assert graded.status == 2


def test_canvas_with_hidden_names(graded, code):
    rows = graded({"anon_x7Kp2_901_a.py": code.right, "LATE_anon_Qq1b9_902_a_1_2.py": code.wrong})
    assert brief(rows, "student", "late", "score") == [("anon_Qq1b9", "yes", "0"), ("anon_x7Kp2", "no", "1")]


def test_numbered_files_that_answer_different_exercises_are_no_resubmission(graded):
    pad, softplus = (f"# tilewise exercise: {one}\n{judge.find(one).solution}" for one in ("pad", "softplus"))
    rows = graded({"ada_1_10_part-1.py": pad, "ada_1_11_part-2.py": softplus, "ben_2_12_part-1.py": pad})
    assert sorted(brief(rows, "student", "exercise", "score", "reason")) == [
        ("ada", "pad", "1", ""),
        ("ada", "softplus", "1", ""),
        ("ben", "pad", "1", ""),
        ("ben", "softplus", "0", "no-answer"),
    ]


def test_a_later_upload_that_cannot_be_opened_is_not_replaced_by_the_earlier(graded, code, zipped):
    rows = graded({"ada_1_10_hw.zip": zipped({"a.py": code.right}), "ada_1_11_hw-1.zip": b"PK"})
    assert brief(rows, "score", "reason", "file") == [("", "unreadable", "ada_1_11_hw-1.zip")]


@pytest.mark.parametrize("names", [["ada_2026_10_hw.py", "ben_2026_10_hw.py"], ["Ada_1_2_hw.py"]])
def test_names_with_numbers_are_not_taken_for_canvas(names, graded, code):
    rows = graded(dict.fromkeys(names, code.right), name="class")
    assert brief(rows, "student", "format") == [(name[:-3], "tilewise-grades/1") for name in names]


@pytest.mark.parametrize("joint", ["/", "_/", "_"], ids=["folders", "old folders", "no folders"])
def test_moodle(joint, graded, code, zipped):
    files = {
        ("Ada Lovelace_31_assignsubmission_file", "answer.py"): f"import util\n{code.doing('util.help()')}",
        ("Ada Lovelace_31_assignsubmission_file", "util.py"): "def help(): pass",
        ("Ada Lovelace_31_assignsubmission_onlinetext", "onlinetext.html"): "<p>Here it is.</p>",
        ("Anna Pad_32_assignsubmission_file", "a.py"): code.wrong,
        ("Anna Pad_32_assignsubmission_file", "a_final.py"): code.right,
        ("Li Jun_33_assignsubmission_file", "hw.zip"): zipped({"hw.py": code.wrong}),
        ("Li Jun_34_assignsubmission_onlinetext", "onlinetext.html"): "<p>def solve()</p>",
    }
    rows = graded({joint.join(name): content for name, content in files.items()})
    assert brief(rows, "student", "student_id", "exercise", "late", "score") == [
        ("Ada Lovelace", "31", "vector-add", "", "1"),
        ("Anna Pad", "32", "vector-add", "", "1"),
        ("Li Jun", "33", "vector-add", "", "0"),
        ("Li Jun", "34", "vector-add", "", ""),
    ]


def submission(key, day, *people):
    listed = "".join(
        f"  - :name: {name}\n    :sid: {sid}\n    :email: {mail}\n" for name, sid, mail in people
    )
    return f"{key}:\n  :submitters:\n{listed}  :created_at: 2026-10-0{day} 10:00:00.000000000 Z\n"


def test_gradescope(graded, code):
    ada, ben = ("Ada Lovelace", "0017", "ada@example.edu"), ("Ben Ng", "", "ben@example.edu")
    metadata = [
        submission("submission_9", 2, ada, ben),
        submission("submission_5", 1, ada),
        submission("submission_6", 1, ("No", "1", "no@example.edu")),
        submission("submission_7", 1, ("No", "1", "other@example.edu")),
        submission("8.pdf", 1, ("Zoë", "3", "zoe@example.edu")),
    ]
    files = {
        "submission_metadata.yml": "---\n" + "...\n".join(metadata),
        "submission_5/a.py": code.wrong,
        "submission_9/a.py": code.right,
        "submission_6/a.py": code.wrong,
        "8.pdf": PDF,
    }
    rows = graded({f"assignment_1_export/{name}": content for name, content in files.items()})
    assert brief(rows, "student", "student_id", "score") == [
        ("Ada Lovelace", "0017", "1"),
        ("Ben Ng", "ben@example.edu", "1"),
        ("No", "no@example.edu", "0"),
        ("No", "other@example.edu", ""),
        ("Zoë", "3", ""),
    ]


@pytest.mark.parametrize("text", ["a: [", "- a", "submission_1: 2", ""])
def test_damaged_gradescope_metadata_is_named(text, graded, code, capsys):
    assert graded({"submission_metadata.yml": text, "submission_1/a.py": code.right}) is None
    assert "submission_metadata.yml" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["week-1-submissions", "renamed", "renamed.zip"])
def test_github_classroom(name, graded, code):
    files = {"week-1-ada-l/src/mine.py": code.right, "week-1-ben/vector-add.py": code.wrong}
    for login in ("ada-l", "ben", "cy"):
        starter = {".git/HEAD": "ref", "README.md": "# Week 1", "vector-add.py": STUB, "setup.py": "x = 1"}
        files = {f"week-1-{login}/{file}": text for file, text in starter.items()} | files
    rows = graded(files, "--exercise", "vector-add", name=name)
    assert brief(rows, "student", "score", "reason") == [
        ("ada-l", "1", ""),
        ("ben", "0", "fault"),
        ("cy", "0", "unsolved"),
    ]


def test_a_folder_with_classrooms_name_may_still_be_arranged_by_hand(graded, code):
    files = {"Ada.py": code.right, "Ben.py": code.wrong, "hw-notes/README.md": "Due on Friday."}
    assert brief(graded(files, name="hw-submissions"), "student", "score")[:2] == [("Ada", "1"), ("Ben", "0")]


def test_a_pdf_beside_only_the_starter_is_left_to_the_instructor(graded, code):
    rows = graded({"ada_1_10_vector-add.py": STUB, "ada_1_11_answer.pdf": PDF})
    assert brief(rows, "status", "reason") == [("ungraded", "unreadable")]


def test_an_export_that_was_not_unpacked_is_found_in_its_folder(graded, code, zipped):
    rows = graded({"submissions.zip": zipped({"ada_1_10_a.py": code.right})}, name="downloads")
    assert brief(rows, "student", "score") == [("ada", "1")]

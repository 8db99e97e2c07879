"""Rosters give the real names, and the grades go back as totals and as pages."""

import base64
import csv
import re
import shutil
from types import SimpleNamespace

import pytest

from tilewise import judge

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (70),Week 1 (71),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,12.50,(read only)
"Lovelace, Ada",11,S1,ada@example.edu,GPU,4.00,,80
"Ng, Zoë",12,S2,zoe@example.edu,GPU,5.00,,100
"Ng, Zoë",13,S3,zoe2@example.edu,GPU,5.00,3.00,100
"Absent, Al",14,S4,al@example.edu,GPU,5.00,EX,100
"Student, Test",15,,abc,GPU,,,
"""
MOODLE = """\
Identifier,"Full name",Status,Group,Grade,"Maximum grade","Last modified (grade)"
"Participant 31","Ada Lovelace","Submitted for grading - 2 days 3 hours late -  - ",{},,20.00,-
"Participant 32","Ben Ng","Submitted for grading - Graded - ",{},5.00,20.00,"Monday, 5 October 2026, 9:15 AM"
"Participant 33",Cy,"No submission - Assignment is overdue by: 3 days - ",{},,20.00,-
"""


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def people(rows):
    return [(row["student"], row["student_id"].lstrip("'"), row["late"], row["score"]) for row in rows]


@pytest.fixture
def canvas_class(code):
    return {
        "lovelaceada_LATE_11_1_a.py": code.right,
        "ngzoë_12_2_a.py": code.wrong,
        "ngzoë_13_3_a.pdf": "%PDF",
    }


def in_german_excel(text):
    rows = csv.reader(text.splitlines())
    return "\r\n".join(";".join(row).replace(".50", ",50") for row in rows).encode("cp1252")


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.encode("utf-16"), in_german_excel])
def test_canvas(saved, graded, canvas_class, save, tmp_path, capsys):
    rows = graded(canvas_class, "--roster", save(saved(CANVAS), "book.csv"), "--assignment", "week 1")
    assert people(rows) == [
        ("Absent, Al", "14", "", "0"),
        ("Lovelace, Ada", "11", "yes", "1"),
        ("Ng, Zoë", "12", "no", "0"),
        ("Ng, Zoë", "13", "no", ""),
    ]
    assert read(tmp_path / "grades-canvas.csv") == [
        ["Student", "ID", "Section", "Week 1 (71)"],
        ["Lovelace, Ada", "11", "GPU", "12.50"],
        ["Ng, Zoë", "12", "GPU", "0.00"],
    ]
    assert "for you to enter: Absent, Al; Ng, Zoë." in capsys.readouterr().out


def test_the_other_members_of_a_canvas_group_get_no_zero(graded, code, save):
    rows = graded({"teamred_11_1_a.py": code.right}, "--roster", save(CANVAS, "b.csv"), "--assignment", "71")
    assert [row["score"] for row in rows] == ["", "1", "", ""]


def test_moodle_with_points(graded, code, save, tmp_path):
    pad = f"# tilewise exercise: pad\n{judge.find('pad').solution}"
    vector_add = f"# tilewise exercise: vector-add\n{code.right}"
    files = {
        "Ada Lovelace_31_assignsubmission_file/a.py": pad,
        "Ben Ng_32_assignsubmission_file/a.py": vector_add,
    }
    options = ["--exercise", "vector-add", "--exercise", "pad", "--points", "pad=3"]
    rows = graded(files, "--roster", save(MOODLE.format("", "", ""), "sheet.csv"), *options)
    assert [(row["late"], row["score"]) for row in rows] == [
        *[("yes", "0"), ("yes", "1")],
        *[("no", "1"), ("no", "0")],
        *[("no", "0"), ("no", "0")],
    ]
    assert read(tmp_path / "grades-moodle.csv") == [
        ["Identifier", "Full name", "Last modified (grade)", "Grade"],
        ["Participant 31", "Ada Lovelace", "", "15.00"],
        ["Participant 32", "Ben Ng", "Monday, 5 October 2026, 9:15 AM", "5.00"],
    ]


def test_a_moodle_group_is_not_the_student_with_its_number(graded, code, save):
    sheet = save(MOODLE.format("Team_Red", "Team_Red", "Blue"), "sheet.csv")
    rows = graded({"Team Red_33_assignsubmission_file/a.py": code.right}, "--roster", sheet)
    assert [(row["student"], row["score"]) for row in rows] == [
        ("Ada Lovelace", "1"),
        ("Ben Ng", "1"),
        ("Cy", "0"),
    ]


def test_github_classroom(graded, code, save):
    roster = '"identifier","github_username","github_id","name"\n"Ada L","Ada-1","5",""\n"Ben","","",""\n'
    rows = graded({"hw-ada-1/a.py": code.right}, "--roster", save(roster, "r.csv"), name="hw-submissions")
    assert people(rows) == [("Ada L", "Ada-1", "", "1"), ("Ben", "", "", "0")]


def test_another_systems_work_goes_only_to_the_one_student_that_it_names(
    graded, code, save, tmp_path, capsys
):
    files = {"Ada Lovelace.py": code.right, "S2.py": code.wrong, "Zoë Ng.py": code.right, "14.py": code.right}
    rows = graded(files, "--roster", save(CANVAS, "book.csv"), "--assignment", "Quiz", name="class")
    assert read(tmp_path / "grades-canvas.csv")[1:] == [
        ["Lovelace, Ada", "11", "GPU", "5.00"],
        ["Ng, Zoë", "12", "GPU", "0.00"],
    ]
    assert ("Absent, Al", "14", "", "") in people(rows)
    assert "Zoë Ng handed in work, but is not in" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("roster", "options", "message"),
    [
        (CANVAS, "", "--assignment. It has: Quiz (70); Week 1 (71)."),
        (CANVAS, "--assignment Week", "--assignment. It has"),
        (CANVAS.replace("12.50", "0.00"), "--assignment 71", "no maximum in points"),
        (CANVAS.replace('",1', '",9'), "--assignment 71", "None of these students"),
        (CANVAS, "--assignment 71 --points pad=2", "no exercise 'pad'"),
        (CANVAS, "--assignment 71 --points 0", "more than 0"),
        (CANVAS + '"cut', "--assignment 71", "damaged CSV"),
        (MOODLE.replace("Maximum grade", "Scale"), "", "no maximum in points"),
        ("name,mark\nAda,1\n", "", "is not Canvas's gradebook"),
        ("", "", "is not Canvas's gradebook"),
        ("PK\x03\x04\0\0", "", "save it as CSV"),
        (None, "--points 2", "needs its --roster"),
        (None, "--feedback .", "is not empty"),
    ],
)
def test_a_mistake_is_named_before_any_judging(roster, options, message, graded, canvas_class, save, capsys):
    more = [] if roster is None else ["--roster", save(roster, "book.csv")]
    assert graded(canvas_class, *options.split(), *more) is None
    assert graded.status == 2 and message in capsys.readouterr().err


def test_totals_need_the_homeworks_exercises(graded, code, save, capsys):
    files = {"lovelaceada_11_1_a.py": code.right, "ngzoë_12_2_a.py": judge.find("pad").file}
    assert graded(files, "--roster", save(CANVAS, "book.csv"), "--assignment", "71") is None
    assert "--exercise or --handout" in capsys.readouterr().err


def test_each_student_gets_a_page_with_only_their_own_feedback(graded, code, tmp_path):
    files = {
        "Ada & Co_1_assignsubmission_file/a.py": code.wrong,
        "Ben_2_assignsubmission_file/a.py": code.doing("raise ValueError('<script>alert(1)</script>')"),
        "Ben_3_assignsubmission_file/a.py": code.right,
    }
    graded(files, "--feedback", "pages")
    pages = {path.name: path.read_text("utf-8") for path in (tmp_path / "pages").iterdir()}
    ada, raised, right = (pages.pop(f"{name}_feedback.html") for name in ("Ada-Co_1", "Ben_2", "Ben_3"))
    assert not pages
    assert (
        "Feedback for Ada &amp; Co" in ada and "a.py:10" in ada and "Ben" not in re.sub('src=".*?"', "", ada)
    )
    assert b"<svg" in base64.b64decode(re.search(r'svg\+xml;base64,(.*?)"', ada)[1])
    assert "&lt;script&gt;" in raised and "<script" not in raised
    assert "1 of 1 passed" in right and "<img" not in right


def test_a_failure_on_a_full_disk_is_no_zero(judged, code, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    result = judged(code.wrong)
    assert result.score is None and "is full" in result.text

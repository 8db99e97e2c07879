"""The CSV: text stays text, and no earlier file is lost."""

import errno
import os
from pathlib import Path

import pytest

from tilewise.grading.output import OutputFile, numbered
from tilewise.grading.result import GradingResult
from tilewise.grading.sheet import SheetRow, escape_cell, score_sheet
from tilewise.grading.students import Student, StudentFile

FILE = StudentFile(Path("z.py"), "z.py", Student('Zoë, "Z"', "007", late=True), in_own_folder=False)
ROW = SheetRow(FILE, "vector-add", "marker", GradingResult("failed", "wrong", "one\ntwo"))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        *["007", "1e5", "3-4", "1/2", "12:30 PM", "50%", "(5)", "$3", "1.5", "12345678901234567890"],
        *["Mar 1", "SEPT2", "1 Okt", "TRUE", "#N/A", "'t Hooft"],
        *["=1+1", "+1", "-a", "@SUM(A1)", " =1+1", "\t=1+1", "＝1+1"],
    ],
)
def test_what_a_spreadsheet_would_convert_gets_an_apostrophe(name):
    assert escape_cell(name).replace("\t ", "\t") == f"'{name}"


@pytest.mark.parametrize("name", ["Zoë Ng", "O'Neil", "May", "s1234567", "007.py", "a-b", "李明", ""])
def test_other_names_are_left_alone(name):
    assert escape_cell(name) == name


def test_no_formula_appears_if_the_cell_is_split_elsewhere():
    assert escape_cell("a;=1+1\n@x") == "a; =1+1\n @x"


def test_control_codes_go_and_a_cell_fits_excel():
    assert escape_cell("\x1b[31mred\x1b[0m\0\udce9") == "red?"
    assert len(escape_cell("x" * 40_000)) == 8_000


@pytest.mark.parametrize("separator", ",;")
def test_the_two_formats(separator, tmp_path, read_rows):
    first = {
        "student": 'Zoë, "Z"',
        "exercise": "vector-add",
        "score": "0",
        "status": "failed",
        "reason": "wrong",
        "file": "z.py",
        "matched_by": "marker",
        "feedback": "one\ntwo",
        "format": "tilewise-grades/1",
    }
    second = first | {"format": "tilewise-grades/2", "student_id": "'007", "late": "yes"}
    for by_student, row in ((False, first), (True, second)):
        (tmp_path / "grades.csv").write_bytes(data := score_sheet([ROW], by_student, separator))
        assert data.startswith(b"\xef\xbb\xbfstudent")
        assert [list(one.items()) for one in read_rows(separator=separator)] == [list(row.items())]


def test_no_file_is_overwritten(tmp_path):
    (tmp_path / "grades.csv").write_text("earlier")
    for _ in range(2):
        OutputFile(numbered(Path("grades.csv")), b"new").update(b"newer")
    with pytest.raises(ValueError, match="already exists"):
        OutputFile(iter([tmp_path / "grades.csv"]), b"new")
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert files == {"grades.csv": "earlier", "grades-2.csv": "newer", "grades-3.csv": "newer"}


def test_a_full_disk_leaves_the_last_whole_sheet(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    sheet = OutputFile(numbered(Path("grades.csv")), b"whole")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ValueError, match=r"No space left on device\. It is whole"):
        sheet.update(b"more")
    with pytest.raises(ValueError, match="No space left"):
        OutputFile(numbered(Path("grades.csv")), b"another")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"grades.csv": "whole"}


def test_a_sheet_that_a_spreadsheet_has_locked_ends_in_a_new_file(tmp_path, monkeypatch):
    def locked(draft, target, replace=Path.replace):
        if target.name == "grades.csv":
            raise PermissionError
        return replace(draft, target)

    sheet = OutputFile(numbered(Path("grades.csv")), b"first")
    monkeypatch.setattr(Path, "replace", locked)
    sheet.update(b"second")
    sheet.update(b"last", last=True)
    assert sheet.path.read_text() == "last"
    assert {path.name for path in tmp_path.iterdir()} == {"grades.csv", "grades-2.csv"}

"""A student's archive is opened within limits, and never outside its folder."""

import io
import tarfile
import zipfile

import pytest

from tilewise.grading import tree
from tilewise.grading.folder import scan_class


@pytest.fixture
def scanned(save, tmp_path):
    """Returns the class, in which Ada handed in this archive."""

    def scanned(content, name="Ada.zip"):
        save(content, f"class/{name}")
        save("", "class/Ben.py")
        (scratch := tmp_path / "scratch").mkdir()
        found = scan_class(tmp_path / "class", [], scratch)
        return [file for file in found.files if file.student.name == "Ada"]

    return scanned


def tarred(files, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        if link:
            entry = tarfile.TarInfo("link")
            entry.type, entry.linkname = tarfile.SYMTYPE, str(link)
            archive.addfile(entry)
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def test_archives_open_three_deep(scanned, zipped):
    third = zipped({"c.py": "3", "d.zip": zipped({"d.py": "4"})})
    files = scanned(zipped({"hw\\a.py": "1", "b.tar.gz": tarred({"./b.py": b"2", "c.zip": third})}))
    assert {file.shown: file.problem or file.path.read_text() for file in files} == {
        "Ada.zip/hw/a.py": "1",
        "Ada.zip/b.tar.gz/b.py": "2",
        "Ada.zip/b.tar.gz/c.zip/c.py": "3",
        "Ada.zip/b.tar.gz/c.zip/d.zip": "d.zip is inside 3 other archives, which is past the limit.",
    }


@pytest.mark.parametrize("name", ["../../out.py", "a/../../../out.py", "..\\..\\out.py"])
def test_a_path_that_leads_out_is_refused(name, scanned, zipped, tmp_path):
    (file,) = scanned(zipped({"a.py": "", name: ""}))
    assert "leads out of its own folder" in file.problem
    assert not list(tmp_path.rglob("out.py"))


def test_neither_a_link_nor_an_absolute_path_leads_out(scanned, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    files = scanned(tarred({"link/a.py": b"1", str(outside / "b.py"): b"2"}, link=outside), "Ada.tgz")
    assert len(files) == 2 and all(file.path.resolve().is_relative_to(tmp_path / "scratch") for file in files)
    assert not list(outside.iterdir())


def test_nothing_is_written_of_an_archive_that_is_too_large(scanned, zipped, tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ARCHIVE_MB", 1)
    (file,) = scanned(zipped({"a.py": "", "zeros": bytes(10**6 + 1)}))
    assert file.problem == "Ada.zip unpacks to more than 1 MB, which is the limit."
    assert not [path for path in (tmp_path / "scratch").rglob("*") if path.is_file()]


def test_nested_archives_share_one_limit(scanned, zipped, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ARCHIVE_MB", 1)
    inner = zipped({"a.py": bytes(600_000)})
    assert [bool(file.problem) for file in scanned(zipped({"1.zip": inner, "2.zip": inner}))] == [False, True]


def test_too_many_files(scanned, zipped):
    (file,) = scanned(zipped({f"{number}.py": "" for number in range(2_001)}))
    assert "more than 2,000 files" in file.problem


def test_a_zipped_environment_does_not_count(scanned, zipped):
    clutter = {f"venv/lib/site-packages/{number}.py": "" for number in range(2_001)}
    assert [file.shown for file in scanned(zipped({"a.py": "", **clutter}))] == ["Ada.zip/a.py"]


def test_names_from_macos_and_names_too_long_for_the_disk(scanned, zipped):
    data = zipped({"Zo??.py": "", "x" * 300 + ".py": ""}).replace(b"Zo??", "Zoë".encode())
    accented, long = scanned(data)
    assert accented.shown == "Ada.zip/Zoë.py" and long.shown.endswith("xx.py")


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [
        ("Ada.zip", lambda data: data[:-30], "is damaged"),
        ("Ada.zip", lambda data: data[:36] + b"\xff\xff" + data[38:], "is damaged"),
        ("Ada.zip", lambda data: b"", "is damaged"),
        ("Ada.tar.gz", lambda data: tarred({"a.py": bytes(range(256)) * 99})[:-99], "is damaged"),
        ("Ada.rar", lambda data: b"Rar!", "is not a zip or tar file"),
    ],
)
def test_what_cannot_be_opened_says_why(name, change, problem, scanned, zipped):
    (file,) = scanned(change(zipped({"a.py": "x = 1\n" * 50})), name)
    assert file.problem.startswith(f"{name} {problem}")


def test_a_password(scanned):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.py", "")
        archive.getinfo("a.py").flag_bits |= 1
    assert [file.problem for file in scanned(buffer.getvalue())] == ["Ada.zip needs a password."]


def test_a_class_arranged_by_hand(graded, code, zipped):
    files = {
        "Ada.zip": zipped({"a.py": code.right}),
        "Ben.zip": b"not a zip",
        "Cy/report.pdf": b"%PDF",
        "Di.zip": zipped({"d.py": code.wrong}),
        "Di/d.py": code.wrong,
    }
    assert [
        (row["student"], row["score"], row["file"], row["format"]) for row in graded(files, name="class")
    ] == [
        ("Ada", "1", "Ada.zip/a.py", "tilewise-grades/1"),
        ("Ben", "", "Ben.zip", "tilewise-grades/1"),
        ("Cy", "", "", "tilewise-grades/1"),
        ("Di", "0", "Di/d.py", "tilewise-grades/1"),
    ]

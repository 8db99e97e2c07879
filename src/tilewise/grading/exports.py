"""Recognises the exports of Canvas, Moodle, Gradescope and GitHub Classroom, and says whose each part is."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from tilewise.core.text import read_source
from tilewise.grading.files import suffixes
from tilewise.grading.students import Student, Upload
from tilewise.grading.tree import Entry, Tree

CANVAS, MOODLE, GRADESCOPE, CLASSROOM = "Canvas", "Moodle", "Gradescope", "GitHub Classroom"

# Canvas: `lovelaceada_LATE_17_9001_answer.py`, with the student's id and then the file's.
_CANVAS = re.compile(
    r"(?:(?P<name>[\w-]*?)_)??(?P<late>LATE_|(?<=_)late_)?(?P<id>\d+|anon_[^\W_]+)_"
    r"(?:(?P<number>\d+)_(?P<own>.+)|(?P<page>(?:text|link)\.html))"
)
# Moodle: `Ada Lovelace_17_assignsubmission_file`, a folder or the start of a file's name.
_MOODLE = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z0-9]+(?:_(?P<own>.*))?")
_COPY_MARK = re.compile(r"(?: ?\(\d+\)|-\d+)+(?=(?:\.[a-z]\w*)*$)", re.IGNORECASE)
"""What Canvas, or a browser, adds to a name that is taken."""
_METADATA = "submission_metadata.yml"


@dataclass(frozen=True)
class Part:
    """A file, folder or archive that is one student's."""

    student: Student
    entry: Entry | None
    """None if the export names it, but lacks it."""
    upload: Upload = field(default_factory=Upload)


def recognise(tree: Tree, folder_name: str, entries: Sequence[Entry]) -> tuple[str, list[Part]] | None:
    """Returns the system that exported a folder's `entries`, and the parts. Returns None if none did."""
    readers = {GRADESCOPE: _gradescope, MOODLE: _moodle, CANVAS: _canvas, CLASSROOM: _classroom}
    for system, read in readers.items():
        if parts := read(tree, folder_name, entries):
            used = {part.entry.shown for part in parts if part.entry}
            for entry in entries:
                if entry.shown not in used and entry.name != _METADATA:
                    tree.skipped.setdefault(entry.shown, f"not named as {system} names a student's work")
            return system, parts
    return None


def _canvas(tree: Tree, folder_name: str, entries: Sequence[Entry]) -> list[Part]:
    named = [(entry, found) for entry in entries if (found := _CANVAS.fullmatch(entry.name))]
    by_id = defaultdict(list)
    for entry, found in named:
        by_id[found["id"]].append((entry, found))
    # `Ada_2026_10_answer.py` has the same form. But Canvas writes lower case, and one name for one id.
    names = [{found["name"] or "" for _, found in own} for own in by_id.values()]
    if any(len(own) > 1 or min(own) != min(own).lower() for own in names):
        return []
    others = set(entry.name for entry in entries if entry.may_hold_code) - {entry.name for entry, _ in named}
    if len(others) > len(named):
        return []
    parts = []
    for number, own in by_id.items():
        own.sort(key=lambda pair: int(pair[1]["number"] or 0), reverse=True)
        latest, folder = own[0][1], tree.new_folder()
        student = Student(latest["name"] or number, number, late=bool(latest["late"]))
        for entry, found in own:
            name = found["own"] or found["page"]
            upload = Upload(_COPY_MARK.sub("", name), int(found["number"] or 0))
            parts.append(Part(student, _with_own_name(entry, folder, name, upload.name), upload))
    return parts


def _moodle(tree: Tree, folder_name: str, entries: Sequence[Entry]) -> list[Part]:
    folders: dict[Student, Path] = defaultdict(tree.new_folder)
    parts = []
    for entry in entries:
        if found := _MOODLE.fullmatch(entry.name):
            student = Student(found["name"], found["id"] or "")
            own = _with_own_name(entry, folders[student], found["own"]) if found["own"] else entry
            parts.append(Part(student, own))
    return parts


def _with_own_name(entry: Entry, folder: Path, name: str, module: str = "") -> Entry:
    """Copies code to its student's `folder`, under the name that they gave it, so that imports find it."""
    if Path(name).suffix.lower() not in suffixes() or not os.access(entry.path, os.R_OK) or entry.has_entries:
        return entry
    path = folder / (entry.name if (folder / name).exists() else name)
    shutil.copyfile(entry.path, path)
    if module.endswith(".py") and not (folder / module).exists():
        shutil.copyfile(entry.path, folder / module)
    return replace(entry, path=path)


def _gradescope(tree: Tree, folder_name: str, entries: Sequence[Entry]) -> list[Part]:
    by_name = {entry.name: entry for entry in entries}
    if not (metadata := by_name.pop(_METADATA, None)):
        return []
    latest: dict[str, tuple[Student, str]] = {}
    submissions = _read_metadata(metadata)
    for key, submission in sorted(submissions.items(), key=lambda pair: str(pair[1].get(":created_at", ""))):
        for person in submission[":submitters"] or [{}]:
            name, sid, email = (str(person.get(part, "")).strip() for part in (":name", ":sid", ":email"))
            # An id is typed by hand, and may be missing or shared. An account has one address.
            who = email.casefold() or f"{name}/{sid}".strip("/") or key
            if who in latest and (earlier := by_name.get(latest[who][1])):
                tree.skip(earlier, f"an earlier attempt of {name}'s")
            latest[who] = Student(name or email or key, sid or email), key
    parts = []
    for who, (student, key) in latest.items():
        is_unique = sum(other == student for other, _ in latest.values()) == 1
        parts.append(Part(student if is_unique else replace(student, id=who), by_name.get(key)))
    unlisted = (entry for name, entry in by_name.items() if name not in submissions)
    return parts + [Part(Student(one.name), one) for one in unlisted if one.name.startswith("submission_")]


def _read_metadata(metadata: Entry) -> dict[str, dict[str, Any]]:
    try:
        # Real exports have marks for the end of a document between their submissions.
        text = re.sub(r"(?m)^(\.\.\.|---) *$", "", read_source(metadata.path))
        # This loader keeps every value as text, so an id keeps its leading zeros.
        submissions = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, UnicodeError, OSError) as error:
        raise ValueError(f"{metadata.shown} cannot be read: {' '.join(str(error).split())}") from None

    def is_submission(value: Any) -> bool:
        people = value.get(":submitters") if isinstance(value, dict) else None
        return isinstance(people, list) and all(isinstance(person, dict) for person in people)

    if not (isinstance(submissions, dict) and submissions and all(map(is_submission, submissions.values()))):
        raise ValueError(f"{metadata.shown} does not list submissions with their submitters. Export again.")
    return submissions


def _classroom(tree: Tree, folder_name: str, entries: Sequence[Entry]) -> list[Part]:
    """`gh classroom clone` writes `SLUG-submissions/SLUG-LOGIN`. If that was renamed, the clones tell."""
    folders = [entry for entry in entries if os.path.isdir(entry.path)]
    prefix = folder_name.removesuffix("submissions") if folder_name.endswith("-submissions") else ""
    named = sum(entry.name.startswith(prefix) for entry in folders)
    if not (prefix and 2 * named > sum(entry.may_hold_code for entry in entries)):
        if len(folders) < 2 or not all(os.path.exists(entry.path / ".git") for entry in folders):
            return []
        columns = zip(*(entry.name.split("-")[:-1] for entry in folders), strict=False)
        prefix = "".join(f"{words[0]}-" for words in takewhile(lambda words: len(set(words)) == 1, columns))
    logins = ((entry.name.removeprefix(prefix), entry) for entry in folders if prefix)
    return [Part(Student(login, login), entry) for login, entry in logins]

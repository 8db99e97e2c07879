"""Finds a class's files, and whose each one is."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from tilewise.grading import exports
from tilewise.grading.archives import ArchiveError
from tilewise.grading.exports import Part
from tilewise.grading.files import suffixes_in_words
from tilewise.grading.students import ClassFolder, Student, StudentFile
from tilewise.grading.tree import Entry, Tree

_MAX_WRAPPERS = 5
_NOT_WORK = re.compile(
    r"(readme|licen[sc]e|makefile|requirements|statement)(\.\w+)?|.*\.(json|toml|ya?ml|cfg|ini|lock)",
    re.IGNORECASE,
)
"""The files of a repository or a handout that hold no answer."""


def name_pattern(exercise: str) -> re.Pattern[str]:
    """Returns a pattern for the name `exercise` as whole words: `vector_add`, `Vector Add` or `VectorAdd`."""
    words = r"[-_. ]?".join(map(re.escape, exercise.split("-")))
    return re.compile(rf"(?<![^\W\d_]){words}(?![^\W\d_])", re.IGNORECASE)


def scan_class(folder: Path, exercises: Collection[str], scratch: Path) -> ClassFolder:
    """Returns the files in a class's folder, each with its student.

    Args:
        folder: A folder or an archive: a system's export, or else one file or folder for each student.
        exercises: The exercises' names. They are no part of a student's name.
        scratch: An empty folder, to unpack archives in.
    """
    tree, root = Tree(scratch), Entry(folder.resolve(), "")
    if not folder.exists():
        raise ValueError(f"{folder} does not exist.")
    if not root.has_entries:
        raise ValueError(f"{folder} is not a folder or an archive. To judge one file, use `tilewise check`.")
    patterns = [name_pattern(name) for name in sorted(exercises, key=len, reverse=True)]
    try:
        levels = [(root, tree.entries(root, whole_class=True))]
    except ArchiveError as error:
        raise ValueError(f"{folder} {error}.") from None

    # Unpacking an archive often leaves one folder around the whole class.
    while not (export := exports.recognise(tree, levels[-1][0].stem, levels[-1][1])):
        work = [entry for entry in levels[-1][1] if entry.may_hold_code]
        if len(work) != 1 or not work[0].has_entries or len(levels) > _MAX_WRAPPERS:
            break
        try:
            levels.append((work[0], tree.entries(work[0], whole_class=True)))
        except ArchiveError:
            break
    if export:
        class_folder, parts = ClassFolder(export[0], skipped=tree.skipped), export[1]
    else:
        class_folder = ClassFolder(skipped=tree.skipped)
        parts = list(_by_hand(tree, _class_level([entries for _, entries in levels], patterns), patterns))
    around = [parent.stem for parent, _ in reversed(levels if export else levels[:1])]
    for part in parts:
        _add(class_folder, tree, part, around)
    return class_folder


def scan_student(folder: Path, scratch: Path) -> ClassFolder:
    """Returns a class of one, whose work is all that is in `folder`."""
    tree = Tree(scratch)
    class_folder = ClassFolder(skipped=tree.skipped)
    _add(class_folder, tree, Part(Student("the student"), Entry(folder.resolve(), "")), [])
    return class_folder


def _class_level(levels: Sequence[list[Entry]], patterns: list[re.Pattern[str]]) -> list[Entry]:
    """Returns the last nested folder that holds several students. A class of one keeps its student."""
    for outer, inner in pairwise(levels):
        work = [entry for entry in inner if entry.may_hold_code]
        if sum(not _is_exercise(entry, patterns) for entry in work) < 2:
            return outer
    return levels[-1]


def _by_hand(tree: Tree, entries: Sequence[Entry], patterns: list[re.Pattern[str]]) -> Iterator[Part]:
    for entry in entries:
        if entry.has_entries and _is_exercise(entry, patterns):
            try:
                yield from _by_hand(tree, tree.entries(entry, whole_class=True), patterns)
            except ArchiveError as error:
                tree.skip(entry, str(error))
        elif entry.may_hold_code:
            yield Part(Student(_student(entry.stem, patterns)), entry)
        else:
            tree.skip(entry, f"not a {suffixes_in_words()} file")


def _add(class_folder: ClassFolder, tree: Tree, part: Part, around: Sequence[str]) -> None:
    student, top = part.student, part.entry
    if top is None:
        class_folder.students[student] = "The export lists this submission, but lacks its files."
        return
    files = list(tree.files(top))
    if files or top.shown not in tree.skipped:
        class_folder.students.setdefault(student, "")
    for entry, problem in files:
        if problem or entry.is_code:
            names = entry.shown.split("/")
            if class_folder.system:  # A student's own name is no evidence of an exercise.
                names = [
                    part.upload.name or top.path.name * (not top.has_entries),
                    *names[top.shown.count("/") + 1 :],
                ]
            in_own_folder = bool(class_folder.system) or top.has_entries
            evidence = (*reversed(names), *around)
            class_folder.files.append(
                StudentFile(entry.path, entry.shown, student, in_own_folder, evidence, part.upload, problem)
            )
            continue
        tree.skip(entry, f"not a {suffixes_in_words()} file")
        if _may_hold_work(entry) and not class_folder.students[student]:
            class_folder.students[student] = f"{entry.name} is not a {suffixes_in_words()} file."


def _may_hold_work(entry: Entry) -> bool:
    is_in_exercise = os.path.exists(entry.path.with_name("statement.md"))
    is_empty = os.path.isfile(entry.path) and not entry.path.stat().st_size
    return not (_NOT_WORK.fullmatch(entry.name) or is_in_exercise or is_empty)


def _is_exercise(entry: Entry, patterns: list[re.Pattern[str]]) -> bool:
    return any(one.fullmatch(entry.stem) for one in patterns)


def _student(name: str, patterns: list[re.Pattern[str]]) -> str:
    """Returns a file's name without the exercise's: `ada` for `ada_vector-add`."""
    for one in patterns:
        if match := one.search(name):
            parts = name[: match.start()].rstrip("-_. "), name[match.end() :].lstrip("-_. ")
            return " ".join(filter(None, parts)) or name
    return name

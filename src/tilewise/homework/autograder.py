"""`tilewise autograder`: a handout in, a zip file to upload to Gradescope out."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from tilewise.core.text import printable
from tilewise.grading.output import OutputFile
from tilewise.grading.points import read_points
from tilewise.homework import gradescope, zips
from tilewise.homework.handout import EXERCISES, RECORD, Handout
from tilewise.publish.files import read_text
from tilewise.publish.package_files import Files, package_files, read_folder

# An answer can read any file in the container, so these must not be there: they hold solutions.
_WITH_SOLUTIONS = ("judge/exercises/", "publish/", "kernels/")


def write(folder: Path, output: Path, points: Sequence[str], seconds: float, memory_mb: int) -> int:
    """Writes the autograder. Returns 0, or raises ValueError or RuntimeError with advice.

    Args:
        folder: A handout.
        output: A new `.zip` file.
        points: Each is `N`, for every exercise, or `NAME=N`.
        seconds: The time limit for one answer.
        memory_mb: The memory limit for one answer.
    """
    handout = Handout.read(folder)
    if output.suffix.lower() != ".zip":
        raise ValueError(f"Gradescope takes a zip file, so name it with .zip, as in {output.stem}.zip.")
    settings = gradescope.Settings(read_points(points, handout.exercises), seconds, memory_mb)
    OutputFile(iter([output]), zips.pack(_files(handout, settings)))
    total, memory_gb = sum(settings.points.values()), settings.container_mb / 1000
    print(
        printable(f"Wrote {output}. On Gradescope, make a programming assignment of {total:g} points,"),
        f"give its autograder {memory_gb:g} GB of memory or more, and upload this file.",
    )
    return 0


def _files(handout: Handout, settings: gradescope.Settings) -> Files:
    texts = {
        name: read_text(Path(__file__).parent, f"templates/{name}") for name in ("setup.sh", "run_autograder")
    }
    texts |= {
        ".python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n",
        "requirements.txt": "".join(f"{name}=={version}\n" for name, version in _versions().items()),
        RECORD: handout.record(),
        gradescope.SETTINGS: json.dumps(settings.record(), indent=1) + "\n",
    }
    exercises = read_folder(handout.folder / EXERCISES, lambda path: path.parts[0] in handout.exercises)
    if solved := [name for name in exercises if Path(name).stem == "solution"]:
        raise ValueError(f"An answer could read {handout.folder / EXERCISES / solved[0]}. Remove that file.")
    return (
        {name: text.encode() for name, text in texts.items()}
        | {f"{EXERCISES}/{name}": data for name, data in exercises.items()}
        | package_files(without=_WITH_SOLUTIONS)
    )


def _versions() -> Mapping[str, str]:
    """Returns the releases of what the judge uses here, so that it gives the same verdicts there."""
    needs = [re.split(r"[^\w.-]", need)[0] for need in metadata.requires("tilewise") or [] if ";" not in need]
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in [*needs, "triton"]}
    return {name: one.version.partition("+")[0] for name, one in found.items() if one}

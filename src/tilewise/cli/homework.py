"""The commands that set homework, `tilewise assign` and `autograder`, and how the others find a handout."""

import argparse
import os
from pathlib import Path

from tilewise.cli.arguments import TIMEOUT_S
from tilewise.core.text import printable
from tilewise.homework.handout import RECORD, Handout


def run(options: argparse.Namespace) -> int:
    """Runs the command that `options` name, and returns its exit status."""
    if options.command == "assign":
        from tilewise.homework.assign import assign

        return assign(options.exercises, options.output, options.title, options.hints)
    from tilewise.homework import autograder

    seconds = options.timeout or TIMEOUT_S
    return autograder.write(options.handout, options.output, options.points, seconds, options.memory)


def use_handout(options: argparse.Namespace) -> None:
    """Takes the exercises from the handout that `grade` names, or that holds the file which `check` judges.

    `grade` never looks for one, since a student may have changed their copy.
    """
    if options.command == "grade" and options.handout:
        handout = Handout.read(options.handout)
        handout.use()
        options.exercise = options.exercise or list(handout.exercises)
    elif options.command == "check" and not os.environ.get("TILEWISE_EXERCISES"):
        folder = Path(options.file).parent
        if os.path.isfile(folder / RECORD):
            handout = Handout.read(folder)
            handout.use()
            if options.exercise in handout.exercises:
                print(printable(f"Judging by the cases of the handout in {folder.resolve()}."))

"""The `tilewise` command. Each subcommand imports what it needs, so that the others start quickly."""

import argparse
import io
import sys
from collections.abc import Sequence

from tilewise.cli import arguments
from tilewise.core.text import printable


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line `argv`, or else the process's own, and returns the exit status."""
    options = arguments.parse(list(sys.argv[1:] if argv is None else argv))
    if options.command != "run" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows code page lacks − and many names' letters.
    try:
        return _dispatch(options)
    except (ValueError, RuntimeError) as error:
        print(printable(f"tilewise: {error}"), file=sys.stderr)
        return 2


def _dispatch(options: argparse.Namespace) -> int:
    match options.command:
        case "run":
            from tilewise.cli import runner

            return runner.run(options)
        case "explain":
            from tilewise.cli import explain

            return explain.run(options)
        case "bench":
            from tilewise.bench import command

            return command.run(options.op, options.record, options.recorded, options.json)
        case "notebooks":
            from tilewise.publish.reader import reader_folder

            return reader_folder.run(options.folder)
        case "slides":
            try:
                from tilewise.publish.slides import own
            except ModuleNotFoundError as error:
                advice = 'Install Tilewise again with its extra, as in pip install "./FILE.whl[slides]".'
                raise RuntimeError(f"Slides need {error.name}. {advice}") from None
            return own.build(options.outline, options.output, options.check)
        case "doctor":
            from tilewise.cli import doctor

            return doctor.run()
        case "exercises" | "stub" | "check" | "grade":
            from tilewise.cli import exercises, homework

            homework.use_handout(options)
            return exercises.run(options)
        case "assign" | "autograder":
            from tilewise.cli import homework

            return homework.run(options)
    return int(options.run(options))  # A language's own command.

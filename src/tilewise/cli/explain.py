"""`tilewise explain`: runs a script or a program on the CPU, and reports on each kernel that it launches."""

import argparse
import json
import os
import sys
from pathlib import Path

from tilewise import gpus
from tilewise.cli import runner
from tilewise.core.program import Findings
from tilewise.core.text import printable, text_table
from tilewise.environment.running import kernels_running
from tilewise.errors import KernelError


def run(options: argparse.Namespace) -> int:
    """Returns the exit status: 1 if the script failed or launched nothing."""
    program = runner.find_program(options)
    gpu = gpus.choose(options.gpu)
    name = options.script if options.module else Path(options.script).stem
    output = options.output or (None if options.json else Path(f"{name}-report.html"))
    if output and (output.suffix.lower() != ".html" or output.is_dir() or not output.parent.is_dir()):
        raise ValueError(f"The report must be a .html file in a folder that exists, and not {output}.")
    target = output and output.resolve()  # The script may change the working folder.
    try:
        findings = program.explain(gpu, options.exact) if program else _explain_script(options, gpu)
    except KernelError as error:  # The program cannot be built.
        print(printable(str(error)), file=sys.stderr)
        return 1
    if not findings.entries:
        cause = [str(findings.stopped_by)] if program and findings.stopped_by else []
        said = [
            *findings.notes,
            *cause,
            f"tilewise: {options.script} launched no kernel, so there is no report.",
        ]
        print(printable("\n".join(said)), file=sys.stderr)
        return 1
    from tilewise.environment import report

    if options.json:
        print(json.dumps([report.row(entry, gpu) for entry in findings.entries], indent=1))
    else:
        print(printable(text_table(report.summary(findings, gpu), "<>>>>><>")), end="\n\n")
    warned = [one for entry in findings.entries for one in entry.diagnoses]
    said = [*dict.fromkeys(one.headline for one in warned), *report.notes(findings, gpu)]
    if target:
        try:
            target.write_text(report.page(Path(options.script).name, findings, gpu), "utf-8", "replace")
        except OSError as error:
            raise ValueError(f"{output} cannot be written: {error.strerror}.") from None
        said.append(f"The report is in {output}.")
    print(printable("\n".join(said)), file=sys.stderr if options.json else sys.stdout)
    return findings.status


def _explain_script(options: argparse.Namespace, gpu: gpus.GPU) -> Findings:
    os.environ["TILEWISE_BACKEND"] = "emulator"
    with kernels_running(options.skip, cuda=options.cuda):
        from tilewise.environment.explaining import Explanation

        explanation, errors = Explanation(options.exact), list[BaseException]()
        with explanation.watching(), explanation.printing_to(sys.stderr):
            status = runner.execute(options, errors.append)
    for error in errors:
        explanation.note_error(error)
    return explanation.findings(gpu, status)

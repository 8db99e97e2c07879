"""Runs each piece of code among its arguments on NumPy, and writes their errors to the first."""

import json
import runpy
import sys
from pathlib import Path

from tilewise import numpy_torch
from tilewise.core import languages

numpy_torch.install()
numpy_torch.install()
languages.default().activate()
verdicts = runpy.run_path(str(Path(__file__).with_name("verdicts.py")))


def judged(body):
    """Raises the verdict on a launcher for `vector-add`."""
    verdict = verdicts["verdict_on"]("vector-add/", verdicts["LAUNCHER"].format(body))
    raise RuntimeError(" ".join([verdict["status"], verdict["headline"], *verdict["details"]]))


def outcome(code):
    try:
        exec(f"import torch, torch.nn.functional as F\nx = torch.ones(2, 2)\n{code}", {"judged": judged})
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


Path(sys.argv[1]).write_text(json.dumps({code: outcome(code) for code in sys.argv[2:]}), "utf-8")

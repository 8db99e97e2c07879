"""Pyodide, with 32-bit indexes and no ml_dtypes, gives the results of a 64-bit NumPy that has it."""

import json
import subprocess

import pytest

pytestmark = pytest.mark.slow


def test_every_probe_gives_the_same_bits_and_diagnoses(command):
    here, there = (
        json.loads(subprocess.run(command(python, "probes.py"), stdout=subprocess.PIPE, check=True).stdout)
        for python in ("cpython", "pyodide")
    )
    assert here.pop("machine") == {"index_bits": 64, "packed": False}
    assert there.pop("machine") == {"index_bits": 32, "packed": True}
    assert here and there == here

import contextlib
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PYTHONS = {"cpython": [sys.executable], "pyodide": [sys.executable, "-m", "tilewise.publish.runtime.python"]}


@dataclass
class Reply:
    ok: bool
    outputs: list

    @property
    def types(self):
        return [one["type"] for one in self.outputs if one["type"] != "progress"]

    @property
    def ran_first(self):
        return [one["cell"] for one in self.of("progress")]

    @property
    def error(self):
        (error,) = self.of("error")
        return error["text"]

    def of(self, kind):
        return [one for one in self.outputs if one["type"] == kind]

    def text(self, *streams):
        return "".join(one["text"] for one in self.of("text") if not streams or one["stream"] in streams)


class Worker:
    def __init__(self, process):
        self._process = process

    def send(self, line):
        print(line, file=self._process.stdin, flush=True)
        outputs = []
        while "ok" not in (message := json.loads(self._process.stdout.readline())):
            outputs.append(message)
        return Reply(message["ok"], outputs)

    def ask(self, op, **fields):
        return self.send(json.dumps({"op": op, **fields}))

    def run(self, *sources):
        """Runs the last cell of a page."""
        return self.ask("run", id=len(sources), source=sources[-1], earlier=sources[:-1])


@pytest.fixture(scope="session")
def command():
    """The command that runs a script of this folder, on `cpython` or `pyodide`."""
    return lambda python, script: [*PYTHONS[python], str(HERE / script)]


@pytest.fixture(scope="session")
def start_worker(command, environment):
    @contextlib.contextmanager
    def start(python):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(command(python, "serve.py"), env=environment, **pipes) as process:
            yield Worker(process)

    return start


@pytest.fixture(scope="session")
def pyodide(start_worker):
    with start_worker("pyodide") as worker:
        yield worker


@pytest.fixture
def worker(pyodide):
    """Pyodide, with an empty namespace."""
    assert pyodide.ask("reset").ok
    return pyodide

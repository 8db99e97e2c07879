"""Runs on Pyodide, for bytecode.py: replaces each source that job.json lists with its bytecode."""

import json
import py_compile
from pathlib import Path

if __name__ == "__main__":
    job = json.loads(Path("job.json").read_bytes())
    for name, place in job["places"].items():
        py_compile.compile(
            name,
            cfile=f"./{name}",
            dfile=place,
            doraise=True,
            optimize=job["optimize"],
            invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
        )

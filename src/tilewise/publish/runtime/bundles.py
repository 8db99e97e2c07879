"""The JavaScript modules that the page imports, each bundled into one file by esbuild."""

import json
import re
import tempfile
from pathlib import Path

from tilewise.publish.runtime import packages

MODULES = ("client.js", "worker.js", "editor.js", "purify.js", "zip.js")


def write(folder: Path) -> list[Path]:
    """Writes the modules. Returns the folders of the npm packages whose code they hold."""
    modules = packages.node_modules()
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        packages.node(
            modules / "esbuild/bin/esbuild",
            *(packages.SOURCES / name for name in MODULES),
            *("--bundle", "--minify", "--format=esm", f"--outdir={folder}", f"--metafile={report}"),
            variables={"NODE_PATH": str(modules)},
        )
        inputs = "\n".join(json.loads(report.read_bytes())["inputs"])
    return [modules / name for name in sorted(set(re.findall(r"node_modules/((?:@[^/]+/)?[^/]+)/", inputs)))]

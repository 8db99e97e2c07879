"""What runs Python in the page: Pyodide, the wheels, Tilewise's own files, and the scripts that load them."""

import hashlib
import json
import shutil
from pathlib import Path

from tilewise.publish.runtime import archives, bundles, licences

MANIFEST_VERSION = 1
"""download.js refuses any other."""
TIME_LIMIT_S = 60
MEMORY_LIMIT_BYTES = 2**30
_DOWNLOAD_SUFFIX = ".bin"
"""They are gzip files. Under the name `.gz`, some servers would have the browser unpack them on the way."""


def write(folder: Path) -> None:
    """Fills the folder that a built book has as `_static/run`. The first call fetches packages."""
    folder = folder.absolute()
    downloads = archives.compressed()
    for stale in folder.glob(f"*{_DOWNLOAD_SUFFIX}"):
        stale.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    bundled = bundles.write(folder)
    shutil.rmtree(folder / "licences", ignore_errors=True)
    licences.write(folder / "licences", bundled)
    files = {}
    for name, data in downloads.items():
        # A new content gets a new address, so that no cache can give a stale file.
        digest = hashlib.sha256(data).hexdigest()[:16]
        address = f"{name}-{digest}{_DOWNLOAD_SUFFIX}"
        (folder / address).write_bytes(data)
        files[name] = {"address": address, "bytes": len(data)}
    limits = {"time_s": TIME_LIMIT_S, "memory_bytes": MEMORY_LIMIT_BYTES}
    manifest = {"version": MANIFEST_VERSION, "limits": limits, "files": files}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2), "utf-8")

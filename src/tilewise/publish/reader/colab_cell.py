# @title On a Colab GPU, install what this chapter also needs
def install_on_colab(extra: str) -> None:
    """Installs one of Tilewise's extras, unless that would replace a package which is there already."""
    import contextlib
    import importlib.util
    import shutil
    import subprocess
    import sys
    import tempfile
    from importlib import metadata
    from pathlib import Path

    from packaging.utils import canonicalize_name
    from packaging.version import InvalidVersion, Version

    if "google.colab" not in sys.modules or not shutil.which("nvidia-smi") or importlib.util.find_spec(extra):
        return
    if subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode:
        return
    needs = (need.partition(";") for need in metadata.requires("tilewise") or [])
    wanted = [need.strip() for need, _, marker in needs if extra in marker]
    pinned: dict[str, str] = {}
    for found in metadata.distributions():  # Where a package is there twice, Python imports the first.
        with contextlib.suppress(InvalidVersion, TypeError):  # Ubuntu has odd versions.
            pinned.setdefault(
                canonicalize_name(found.name or ""), f"{found.name}=={Version(found.version)}\n"
            )
    print(f"Installing {', '.join(wanted)}.")
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "pins.txt")
        pins.write_text("".join(pinned.values()), "utf-8")
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", str(pins), *wanted]
        result = subprocess.run(command, capture_output=True, errors="replace")
    importlib.invalidate_caches()
    if result.returncode:
        print("pip could not add it and keep Colab's own packages, so the chapter goes on without it.")
        print(result.stderr[-600:])

"""What the build fetches and writes for the page, and `make serve`."""

import gzip
import io
import json
import re
import signal
import subprocess
import sys
import urllib.request
import zipfile

import pytest

from tilewise.core import paths
from tilewise.publish import runtime
from tilewise.publish.files import PublishError
from tilewise.publish.runtime import bytecode, packages, python, serve

MAX_DOWNLOAD_BYTES = 15_000_000


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "tilewise.zip-of-an-earlier-build.bin").touch()
    runtime.write(folder)
    return folder


def listed(folder):
    return json.loads((folder / "manifest.json").read_bytes())["files"]


def test_every_package_is_pinned_with_a_hash_and_no_registry():
    wanted = json.loads((packages.SOURCES / "package.json").read_bytes())["dependencies"]
    locked = json.loads((packages.SOURCES / "package-lock.json").read_bytes())["packages"]
    assert locked.pop("")["dependencies"] == wanted
    assert {name: locked[f"node_modules/{name}"]["version"] for name in wanted} == wanted
    assert all("integrity" in entry and "resolved" not in entry for entry in locked.values())
    for system in ("linux-x64", "linux-arm64", "darwin-arm64", "win32-x64"):
        assert f"node_modules/@esbuild/{system}" in locked
    for line in (packages.SOURCES / "wheels.txt").read_text().splitlines():
        assert re.fullmatch(r"#.*|\w+==[\d.]+ --hash=sha256:\w{64}", line)


@pytest.mark.slow
def test_the_download_fits_its_budget_on_a_server_that_compresses_nothing(written):
    assert sum(path.stat().st_size for path in written.iterdir() if path.is_file()) < MAX_DOWNLOAD_BYTES
    sizes = {path.name: path.stat().st_size for path in written.glob("*.bin")}
    assert sizes == {entry["address"]: entry["bytes"] for entry in listed(written).values()}


@pytest.mark.slow
def test_a_change_to_the_course_renames_its_archive_and_no_other(written, tmp_path, monkeypatch):
    (tmp_path / "kernels/new").mkdir(parents=True)
    (tmp_path / "kernels/new/records.json").write_text("{}")
    monkeypatch.setattr(paths, "KERNELS", tmp_path / "kernels")
    runtime.write(tmp_path / "run")
    before, after = listed(written), listed(tmp_path / "run")
    assert [name for name in before if before[name] != after[name]] == ["tilewise.zip"]
    archive = gzip.decompress((tmp_path / "run" / after["tilewise.zip"]["address"]).read_bytes())
    names = zipfile.ZipFile(io.BytesIO(archive)).namelist()
    assert "tilewise/kernels/new/records.json" in names
    assert "tilewise/judge/exercises/vector-add/statement.md" in names


@pytest.mark.slow
def test_bytecode_follows_its_source():
    def compiled(source):
        files = bytecode.beside_sources({"package/module.py": source}, "/home")
        return files["package/__pycache__/module.cpython-314.pyc"]

    assert b"first text" in compiled(b"x = 'first text'")
    assert b"second text" in compiled(b"x = 'second text'")
    with pytest.raises(PublishError, match=r"(?s)package/module.py.*SyntaxError"):
        compiled(b"x = (")


@pytest.mark.slow
def test_each_project_comes_with_its_licence(written):
    texts = {path.stem: path.read_text("utf-8") for path in (written / "licences").iterdir()}
    wheels = re.findall(r"^(\w+)==", (packages.SOURCES / "wheels.txt").read_text(), re.MULTILINE)
    assert {*wheels, "codemirror-view", "lezer-python", "style-mod", "dompurify", "fflate"} < set(texts)
    assert all("copyright" in text.lower() for text in texts.values())
    assert "Mozilla Public License Version 2.0" in texts["pyodide"]


@pytest.mark.slow
def test_a_script_runs_on_pyodide_with_the_working_tree(tmp_path, capfd):
    script = tmp_path / "a script.py"
    script.write_text(
        "import sys, numpy, tilewise.core.paths as paths\n"
        "print(sys.platform, numpy.intp().itemsize, paths.KERNELS.is_dir(), sys.argv[1:])\n"
        "sys.exit(3)"
    )
    assert python.main([str(script), "--flag"]) == 3
    assert capfd.readouterr().out == "emscripten 4 True ['--flag']\n"


def test_the_cache_is_filled_once_for_each_pin_and_a_failure_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWISE_CACHE", str(tmp_path / "cache"))
    pin = tmp_path / "pin"
    pin.write_text("1")

    def fail(folder):
        (folder / "half").touch()
        raise PublishError("no network")

    with pytest.raises(PublishError, match="no network"):
        packages.cached("thing", [pin], fail)
    folder = packages.cached("thing", [pin], lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]
    assert packages.cached("thing", [pin], fail) == folder
    pin.write_text("2")
    with pytest.raises(PublishError, match="no network"):
        packages.cached("thing", [pin], fail)
    monkeypatch.setenv("TILEWISE_CACHE", str(pin))
    with pytest.raises(PublishError, match="Set TILEWISE_CACHE"):
        packages.cached("thing", [pin], fail)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fetch", "client"), [(packages.node_modules, "npm"), (packages.site_packages, "pip")]
)
def test_a_first_build_with_no_network_says_so(tmp_path, monkeypatch, fetch, client):
    variables = {"TILEWISE_CACHE": tmp_path, "npm_config_cache": tmp_path, "PIP_FIND_LINKS": tmp_path}
    for name, value in (variables | {"npm_config_offline": "true", "PIP_NO_INDEX": 1}).items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(PublishError, match=f"{client} could not fetch .* needs the network"):
        fetch()


def test_serving_needs_a_book_and_a_free_port(tmp_path, capsys):
    assert serve.main(["--output", str(tmp_path)]) == 2
    assert "make book" in capsys.readouterr().err
    (tmp_path / "_build/html").mkdir(parents=True)
    (tmp_path / "_build/html/index.html").touch()
    with serve.server(tmp_path) as other:
        assert other.server_address[0] == "127.0.0.1"
        for port in (other.server_port, 99999):
            assert serve.main(["--output", str(tmp_path), "--port", str(port)]) == 2
            assert "make serve PORT=" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_book_is_served_until_ctrl_c(tmp_path):
    (tmp_path / "_build/html").mkdir(parents=True)
    (tmp_path / "_build/html/index.html").write_text("the book")
    command = [sys.executable, "-m", serve.__name__, "--output", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            (address,) = re.findall(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
                assert response.read() == b"the book"
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, "")

"""client.js and worker.js on a blank page: the download, the limits, and what the reader's code can reach."""

import gzip
import json
import shutil
import threading
from collections import Counter

import pytest

from tilewise.publish import runtime

PAGE = """<!doctype html><link rel="icon" href="data:,"><body><script type="module">
import { Runner } from "./run/client.js";
window.progress = [];
window.printed = "";
window.runner = new Runner({ onProgress: (step) => progress.push(step) });
window.run = async (source) => {
  let text = "";
  const onOutput = (output) => { text += output.text ?? ""; printed += output.text ?? ""; };
  return { ...(await runner.request({ op: "run", id: "cell", source }, onOutput)), text: text.trim() };
};
</script>"""
ENDLESS = "print('looping', flush=True)\nwhile True: pass"


class Site:
    """A copy of the runtime with its own address, and so its own cache in the browser."""

    def __init__(self, folder, serve):
        self.folder, self.asked, self.faults = folder, Counter(), {}
        self.address = serve(folder, self._intercept)

    def _intercept(self, request):
        name = request.path.rpartition("/")[2]
        self.asked[name] += 1
        if faults := self.faults.get(name):
            faults.pop(0)(request)
            return True
        # The browser's ordinary cache must not be what saves a second download.
        request.end_headers = lambda end=request.end_headers: (
            request.send_header("Cache-Control", "no-store"),
            end(),
        )
        return False

    def manifest(self):
        return json.loads((self.folder / "run/manifest.json").read_bytes())

    def file(self, name):
        return self.manifest()["files"][name]["address"]

    def downloads(self):
        return {name: count for name, count in self.asked.items() if name.endswith(".bin")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    runtime.write(folder / "run")
    (folder / "index.html").write_text(PAGE)
    return folder


def open_page(context, site):
    page = context.new_page()
    page.set_default_timeout(120_000)
    page.goto(f"{site.address}/index.html")
    return page


def run(page, source):
    return page.evaluate("source => run(source)", source)


@pytest.fixture
def site(folder, serve, tmp_path):
    return Site(shutil.copytree(folder, tmp_path / "site"), serve)


@pytest.fixture
def page(browser, site):
    with browser.new_context() as context:
        yield open_page(context, site)


@pytest.fixture(scope="module")
def started(browser, folder, serve):
    """A page that the tests share, since Python takes seconds to start."""
    with browser.new_context() as context:
        yield open_page(context, Site(folder, serve))


def answer(body, status=200, length=None):
    def send(request):
        request.send_response(status)
        request.send_header("Content-Length", str(length or len(body)))
        request.end_headers()
        request.wfile.write(body)

    return send


def test_it_downloads_at_the_first_request_with_progress_and_then_only_what_changes(page, site):
    assert set(site.asked) == {"index.html", "client.js"}
    assert run(page, "6 * 7") == {"ok": True, "text": "42"}
    files = site.manifest()["files"]
    assert site.downloads() == {entry["address"]: 1 for entry in files.values()}
    steps = page.evaluate("progress")
    loaded = [step["loaded"] for step in steps]
    assert {step["total"] for step in steps} == {loaded[-1]} == {sum(one["bytes"] for one in files.values())}
    assert loaded == sorted(loaded)
    assert len(set(loaded)) >= len(files)

    manifest, old = site.manifest(), site.file("pyodide.mjs")
    newer = gzip.decompress((site.folder / "run" / old).read_bytes()) + b"\nglobalThis.edition = 2;"
    (site.folder / "run/newer.bin").write_bytes(gzip.compress(newer))
    manifest["files"]["pyodide.mjs"]["address"] = "newer.bin"
    (site.folder / "run/manifest.json").write_text(json.dumps(manifest))
    site.asked.clear()
    page.reload()
    assert run(page, "import js; js.edition")["text"] == "2"
    assert site.downloads() == {"newer.bin": 1}
    kept = page.evaluate(
        "async () => (await (await caches.open((await caches.keys())[0])).keys()).map(r => r.url)"
    )
    assert {url.rpartition("/")[2] for url in kept} == {one["address"] for one in manifest["files"].values()}


def test_a_failed_download_is_retried_then_explained_and_the_next_request_finishes_it(page, site):
    wheels, library = site.file("wheels.zip.xz"), site.file("python_stdlib.zip")
    site.faults[wheels] = [answer(b"", 503)] * 3
    site.faults[library] = [answer(b"cut short", length=1000), answer(b"<h1>Sign in to the Wi-Fi</h1>")]
    result = run(page, "1")
    assert (result["ok"], result["stopped"]) == (False, "download")
    assert f"the server answered 503 for {wheels}. Check your connection" in result["message"]
    assert site.asked[wheels] == site.asked[library] == 3

    site.asked.clear()
    assert run(page, "1")["text"] == "1"
    assert site.downloads() == {wheels: 1}


@pytest.mark.parametrize(
    ("body", "reason"),
    [(b"<html>", "manifest.json arrived damaged"), (b'{"version": 2}', "reload this page")],
)
def test_a_manifest_that_it_cannot_read_is_explained(page, site, body, reason):
    site.faults["manifest.json"] = [answer(body)] * 3
    assert reason in run(page, "1")["message"]


def test_a_download_that_hangs_can_be_stopped_and_is_otherwise_tried_again(page, site):
    arrived, finished = threading.Semaphore(0), threading.Event()
    site.faults["manifest.json"] = [lambda request: (arrived.release(), finished.wait())] * 2
    page.clock.install()
    try:
        page.evaluate("() => { window.result = run('1'); }")
        arrived.acquire()
        assert page.evaluate("() => { runner.stop(); return result; }")["stopped"] == "reader"
        page.evaluate("() => { window.result = run('2'); }")
        arrived.acquire()
        page.clock.fast_forward("00:31")
        assert page.evaluate("result") == {"ok": True, "text": "2"}
    finally:
        finished.set()


def test_it_runs_where_the_browser_allows_no_storage(page):
    page.evaluate("() => { caches.open = () => Promise.reject(new DOMException('', 'SecurityError')); }")
    assert run(page, "1")["text"] == "1"


def test_a_python_that_cannot_start_is_explained(page, site):
    site.faults[site.file("tilewise.zip")] = [answer(gzip.compress(b"not an archive"))]
    result = run(page, "1")
    assert result["stopped"] == "start"
    assert "could not start" in result["message"]


def test_an_endless_loop_is_stopped_at_the_limit_and_python_starts_again_with_no_network(page, site):
    page.clock.install()
    assert run(page, "kept = 1")["ok"]
    page.evaluate("source => { window.result = Promise.all([run(source), run('kept')]); }", ENDLESS)
    page.wait_for_function("printed.includes('looping')")
    page.clock.fast_forward(runtime.TIME_LIMIT_S * 1000)
    looping, waiting = page.evaluate("result")
    assert looping["stopped"] == waiting["stopped"] == "time"
    assert f"Stopped after {runtime.TIME_LIMIT_S} seconds" in looping["message"]
    assert page.evaluate("runner.generation") == 1

    site.asked.clear()
    assert run(page, "'kept' in globals()")["text"] == "False"
    page.clock.fast_forward(runtime.TIME_LIMIT_S * 10_000)  # Time between requests does not count.
    assert page.evaluate("runner.generation") == 1
    assert not site.asked


def test_requests_are_answered_in_order_and_an_error_ends_only_its_own(started):
    results = started.evaluate("Promise.all(['n = 1', 'n / 0', 'n + 1'].map(run))")
    assert [result["ok"] for result in results] == [True, False, True]
    assert "ZeroDivisionError" in results[1]["text"]
    assert results[2]["text"] == "2"


def test_the_readers_code_can_reach_no_server_and_no_storage(started, site):
    source = f"""
import js
js.eval('''
  const address = "{site.address}/index.html";
  const tries = {{
    data: () => import("data:text/javascript,"),
    fetch: () => WorkerGlobalScope.prototype.fetch.call(self, address, {{ mode: "no-cors" }}),
    request: () => {{ const r = new XMLHttpRequest(); r.open("GET", address, false); r.send(); }},
    module: () => import(address),
    socket: () => new Promise((onopen, onerror) =>
      Object.assign(new WebSocket(address.replace("http", "ws")), {{ onopen, onerror }})),
    caches: () => caches.keys(),
    database: () => indexedDB.open("answers"),
  }};
  self.worked = [];
  self.left = Object.keys(tries).length;
  for (const [name, action] of Object.entries(tries))
    (async () => action())().then(() => worked.push(name), () => {{}}).finally(() => left--);
''')
"""
    assert run(started, source)["ok"]
    while run(started, "js.left")["text"] != "0":
        pass
    assert run(started, "js.origin, list(js.worked)")["text"] == "('null', ['data'])"
    assert not site.asked


def test_the_reader_can_stop_a_loop(started):
    started.evaluate("source => { printed = ''; window.result = run(source); }", ENDLESS)
    started.wait_for_function("printed.includes('looping')")
    result = started.evaluate("() => { runner.stop(); return result; }")
    assert result == {"ok": False, "stopped": "reader", "message": "Stopped.", "text": "looping"}
    assert started.locator("iframe").count() == 0


@pytest.mark.parametrize(
    ("source", "stopped", "words"),
    [
        ("import numpy; numpy.ones(3 * 2**29, 'uint8')", "memory", "more than the 1024 MiB"),
        ("held = []\nwhile True: held.append(bytearray(2**24))", "memory", "more than the 1024 MiB"),
        ("import os; os.abort()", "crash", "could not recover"),
    ],
    ids=["one array", "many arrays", "abort"],
)
def test_code_that_would_take_the_page_down_ends_only_python(started, source, stopped, words):
    generation = started.evaluate("runner.generation")
    result = run(started, source)
    assert result["stopped"] == stopped
    assert words in result["message"]
    assert started.evaluate("runner.generation") == generation + 1
    assert run(started, "len(bytearray(2**28)) >> 20")["text"] == "256"


def test_output_has_a_limit_even_for_code_that_gets_around_pythons(started):
    source = """
import js
js.eval('''
  const { postMessage } = MessagePort.prototype;
  MessagePort.prototype.postMessage = function () {
    for (let i = 0; i < 30000; i++) postMessage.call(this, { kind: "output", text: "null" });
  };
''')
"""
    assert run(started, source)["stopped"] == "output"

"""Serves a folder as a site that lies under a sub-path, as on GitHub Pages."""

import contextlib
import threading

import pytest

from tilewise.publish.runtime import serve as serving

SUB_PATH = "/a/course"


@contextlib.contextmanager
def _serving(folder, intercept=lambda request: False):
    class Handler(serving.Handler):
        def do_GET(self):
            if not self.path.startswith(f"{SUB_PATH}/"):
                self.send_error(404)
            elif not intercept(self):
                super().do_GET()

        def translate_path(self, path):
            return super().translate_path(path.removeprefix(SUB_PATH))

    with serving.server(folder, handler=Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://{serving.LOOPBACK}:{server.server_port}{SUB_PATH}"
        server.shutdown()


@pytest.fixture(scope="module")
def serve():
    """Serves a folder until the file's tests end, and returns its address, with no slash at the end.

    `intercept(request)` sees each request first, and returns true if it has answered.
    """
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(_serving(*arguments, **options))

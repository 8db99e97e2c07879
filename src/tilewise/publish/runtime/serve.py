"""Serve the built book to this machine alone. A browser runs its cells only from an http address."""

import argparse
import contextlib
import functools
import sys
from collections.abc import Sequence
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
PORT = 8000


class Handler(SimpleHTTPRequestHandler):
    # Python asks the system for these, and Windows may answer text/plain, which a browser refuses to run.
    extensions_map = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}  # noqa: RUF012

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # A book that is built again shows at once.
        super().end_headers()

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # The reader left the page, or stopped a download.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def server(folder: Path, port: int = 0, handler: type[Handler] = Handler) -> ThreadingHTTPServer:
    """Returns a server of the folder, not yet started. Port 0 is any free one."""
    return ThreadingHTTPServer((LOOPBACK, port), functools.partial(handler, directory=str(folder)))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tilewise.publish.runtime.serve", description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=Path(), help="the folder that has _build (default: here)"
    )
    parser.add_argument("--port", type=int, default=PORT, help=f"the port to listen on (default: {PORT})")
    options = parser.parse_args(arguments)
    folder = options.output.resolve() / "_build" / "html"
    if not (folder / "index.html").is_file():
        print(f"There is no book in {folder}. Build it first, with `make book`.", file=sys.stderr)
        return 2
    try:
        listening = server(folder, options.port)
    except (OSError, OverflowError) as error:
        # No other port is tried: a browser keeps the reader's answers under the address, port included.
        print(
            f"Cannot listen on port {options.port}: {error}. Name another: make serve PORT=8001",
            file=sys.stderr,
        )
        return 2
    with listening, contextlib.suppress(KeyboardInterrupt):
        print(
            f"The book is at http://{LOOPBACK}:{listening.server_port}/ until you press Ctrl-C.", flush=True
        )
        listening.serve_forever()
    return 0


if __name__ == "__main__":
    sys.exit(main())

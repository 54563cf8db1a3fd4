"""Running the app on the loopback interface until the user is done."""

import mimetypes
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn

from rarescene.errors import InputError
from rarescene.labelling.desk import Desk
from rarescene.labelling.routes import make_app
from rarescene.progress import log

_HOST = "127.0.0.1"
_USUAL_PORT = 8642


def listen(port: int | None) -> socket.socket:
    """By default on the usual port, so that an open page finds a restarted server, or any other."""
    if port is None:
        with suppress(OSError):
            return socket.create_server((_HOST, _USUAL_PORT))
    try:
        if not 0 <= (port or 0) < 2**16:
            raise OSError("there is no such port")
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another.") from error


def serve(desk: Desk, listener: socket.socket, next_step: str, browser: bool) -> None:
    """Return on Ctrl-C, or when the page says that the work is finished."""
    # Windows may call scripts plain text, which browsers refuse to run as modules.
    mimetypes.add_type("text/javascript", ".js")
    finished = threading.Event()
    app = make_app(desk, next_step, finished.set)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)

    def run() -> None:
        try:
            server.run([listener])
        finally:
            finished.set()

    # In a thread, because a notebook's main thread has an event loop of its own.
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        with suppress(KeyboardInterrupt), desk.background():
            address = f"http://{_HOST}:{listener.getsockname()[1]}/"
            log.warning(f"Label at {address}\nEach label is saved at once. Ctrl-C stops.")
            if browser:  # opening one may block until it is closed
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            while not finished.wait(0.5):  # an endless wait is deaf to Ctrl-C on Windows
                pass
    finally:
        server.should_exit = True
        thread.join()

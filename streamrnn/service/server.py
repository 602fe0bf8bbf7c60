"""The HTTP server. Waitress buffers requests and responses in one thread, so no client occupies a worker."""

import logging
import socket
import threading
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from streamrnn.service.access import Listen
from streamrnn.service.app import create_app
from streamrnn.service.status import Status
from streamrnn.service.verdicts import MOST_BYTES

THREADS, MOST_CONNECTIONS, IDLE_SECONDS = 8, 400, 20


class Server:
    def __init__(self, listen: Listen, status: Status, token: str | None) -> None:
        """Raises OSError if the address cannot be had."""
        family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
        listener = socket.create_server((listen.host, listen.port), family=family)
        self.address = Listen(listen.host, listener.getsockname()[1])
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of each request that waits.
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            create_app(status, token),
            self._channels,
            sockets=[listener],
            threads=THREADS,
            connection_limit=MOST_CONNECTIONS,
            channel_timeout=IDLE_SECONDS,
            cleanup_interval=IDLE_SECONDS // 4,
            max_request_body_size=MOST_BYTES,
            max_request_header_size=MOST_BYTES,
            asyncore_use_poll=True,
            log_socket_errors=False,
            ident="streamrnn",
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Only the server's own thread may close its sockets, and it ends when it has none."""
        self._server.task_dispatcher.shutdown(timeout=1)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()

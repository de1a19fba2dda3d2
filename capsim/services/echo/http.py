"""An HTTP server on llhttp and a selector. A connection has one request, unless it turns into a WebSocket.

Overhead comes out of the same CPU quota as the work. A framework's costs three times this, and in overload takes
most of a small pod.
"""

import selectors
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import httptools

from capsim.services.echo.websocket import Channel, Stream

_LONGEST_HEAD = 16_384
_PATIENCE_SECONDS = 10


class Request:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.arrived = time.monotonic()
        self.url = b""
        self.method = b""
        self._whole = False
        self.head = b""
        self.wants_upgrade = False
        self._parser: httptools.HttpRequestParser | None = httptools.HttpRequestParser(self)

    def on_url(self, part: bytes) -> None:
        self.url += part

    def on_message_complete(self) -> None:
        self._whole = True

    def read(self) -> bool:
        """Take what the client has sent, and say whether the request is whole. Raises ValueError if it is broken."""
        assert self._parser is not None
        try:
            data = self.connection.recv(_LONGEST_HEAD)
            self.head += data
            if not data or len(self.head) > _LONGEST_HEAD:
                raise ValueError("the request is cut short or too long")
            self._parser.feed_data(data)
        except BlockingIOError:
            return False
        except httptools.HttpParserUpgrade:
            self.wants_upgrade = self._whole = True
        except (OSError, httptools.HttpParserError) as error:
            raise ValueError("the request is not plain HTTP") from error
        if self._whole:
            self.method, self._parser = self._parser.get_method(), None  # frees the cycle without the collector
        return self._whole

    def client_has_gone(self) -> bool:
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            return True

    def drop(self) -> None:
        self.connection.close()

    def respond(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {content_type}\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        with self.connection, suppress(OSError):
            self.connection.sendall(head.encode() + body)  # every answer fits an empty socket buffer


AnyRequest = Request | Stream


class Listener:
    def __init__(self, port: int, handle: Callable[[AnyRequest], None], host: str = "") -> None:
        self._handle = handle
        self._socket = socket.create_server((host, port), backlog=4096)
        self._socket.setblocking(False)
        if hasattr(socket, "TCP_DEFER_ACCEPT"):  # wake once a request, with its bytes already there
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._unfinished: dict[socket.socket, Request] = {}
        self._staying: set[Channel] = set()

    def poll(self, timeout: float) -> None:
        """Wait up to `timeout` for requests, and hand each whole one to the handler, which must not block."""
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                self._accept()
            elif isinstance(key.data, Channel):
                self._listen_to(key.data)
            else:
                self._advance(self._release(key.data))
        stale = time.monotonic() - _PATIENCE_SECONDS
        for request in [request for request in self._unfinished.values() if request.arrived < stale]:
            self._release(request).respond(HTTPStatus.REQUEST_TIMEOUT, b"the request never ended\n")

    def dismiss_channels(self) -> None:
        """Tell each, once, to take its new requests elsewhere."""
        while self._staying:
            self._staying.pop().send(b"leave")

    def _listen_to(self, channel: Channel) -> None:
        try:
            for stream in channel.read():
                self._handle(stream)
        except EOFError:
            self._selector.unregister(channel.connection)
            self._staying.discard(channel)
            channel.close()

    def _accept(self) -> None:
        try:
            connection, _ = self._socket.accept()
        except OSError:
            time.sleep(0.001)  # out of file descriptors, perhaps: give the workers time to close some
            return
        connection.setblocking(False)
        self._advance(Request(connection))

    def _advance(self, request: Request) -> None:
        try:
            whole = request.read()
            if request.wants_upgrade:
                self._staying.add(channel := Channel(request.connection, request.head))
                self._selector.register(request.connection, selectors.EVENT_READ, channel)
                return
        except ValueError as error:
            request.respond(HTTPStatus.BAD_REQUEST, f"{error}\n".encode())
            return
        if whole:
            self._handle(request)
        else:
            self._unfinished[request.connection] = request
            self._selector.register(request.connection, selectors.EVENT_READ, request)

    def _release(self, request: Request) -> Request:
        self._selector.unregister(request.connection)
        return self._unfinished.pop(request.connection)

"""A kept-alive connection that carries many requests at once, as gRPC's does. It is a WebSocket, which k6 can hold.

The client sends `ID URL` for a request, and `ID` alone to give it up. Echo answers `ID STATUS`, and sends `leave` when
the client is to take new requests elsewhere.
"""

import binascii
import hashlib
import re
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus

_KEY = re.compile(rb"\r\nsec-websocket-key: *(\S+)", re.IGNORECASE)
_KEY_SUFFIX = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
"""From RFC 6455, as are the frames."""
_TEXT, _CLOSE = 0x81, 0x88
_MASKED, _LONGEST_SHORT = 0x80, 125


class Channel:
    def __init__(self, connection: socket.socket, head: bytes) -> None:
        """Accepts the upgrade that `head` asks for, or raises ValueError."""
        if not (key := _KEY.search(head)):
            raise ValueError("the only upgrade is to a WebSocket")
        self.connection = connection
        self.wanted: set[bytes] = set()
        self._unread = b""
        self._lock = threading.Lock()
        accept = binascii.b2a_base64(hashlib.sha1(key[1] + _KEY_SUFFIX, usedforsecurity=False).digest(), newline=False)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept
        )

    def read(self) -> Iterator["Stream"]:
        """The requests that have come. Raises EOFError once the connection is of no more use."""
        try:
            data = self.connection.recv(65_536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            raise EOFError
        self._unread += data
        while (message := self._next_message()) is not None:
            name, _, url = message.partition(b" ")
            if not name.isdigit() or len(name) > 20:
                raise EOFError
            if url:
                self.wanted.add(name)
                yield Stream(self, name, url)
            else:
                self.wanted.discard(name)

    def send(self, text: bytes) -> None:
        self._write(bytes((_TEXT, len(text))) + text)

    def close(self) -> None:
        self.wanted.clear()
        self._write(bytes((_CLOSE, 2)) + struct.pack("!H", 1000))
        with self._lock:
            self.connection.close()

    def _next_message(self) -> bytes | None:
        unread = self._unread
        if len(unread) < 2:
            return None
        if unread[0] != _TEXT or not 0 <= (size := unread[1] - _MASKED) <= _LONGEST_SHORT:
            raise EOFError
        if len(unread) < 6 + size:
            return None
        mask, masked, self._unread = (unread[2:6] * 32)[:size], unread[6 : 6 + size], unread[6 + size :]
        return (int.from_bytes(masked) ^ int.from_bytes(mask)).to_bytes(size)

    def _write(self, data: bytes) -> None:
        with self._lock:
            try:
                self.connection.sendall(data)
            except OSError:  # also a client that has stopped reading, for which no worker may wait
                with suppress(OSError):
                    self.connection.shutdown(socket.SHUT_RDWR)


class Stream:
    """One request on a channel."""

    method = b"GET"

    def __init__(self, channel: Channel, name: bytes, url: bytes) -> None:
        self._channel, self._name, self.url = channel, name, url
        self.arrived = time.monotonic()

    def client_has_gone(self) -> bool:
        return self._name not in self._channel.wanted

    def drop(self) -> None:
        self._channel.wanted.discard(self._name)

    def respond(self, status: HTTPStatus, body: bytes, content_type: str = "") -> None:
        if not self.client_has_gone():
            self.drop()
            self._channel.send(b"%s %d" % (self._name, status))

"""A broker on loopback that does what Mosquitto cannot be made to. It shares no code with paho."""

import select
import socket
import struct
import threading
from contextlib import suppress

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, SUBACK, UNSUBSCRIBE, DISCONNECT = 1, 2, 3, 4, 8, 9, 10, 14
PROPERTIES = {"expiry": (0x11, "I"), "window": (0x21, "H"), "qos": (0x24, "B"), "size": (0x27, "I")}


def packet(kind, body=b"", flags=0):
    assert len(body) < 128
    return bytes([kind << 4 | flags, len(body)]) + body


def text(data):
    """The string at the start, and the rest."""
    end = 2 + int.from_bytes(data[:2])
    return data[2:end].decode(), data[end:]


class Peer:
    """One connection, as the broker sees it."""

    def __init__(self, stream):
        self.stream, self.largest, self.most_in_flight, self.said_goodbye = stream, 0, 0, False
        _, body = self.read()
        self.version, self.is_clean = body[6], bool(body[7] & 2)
        self.name, _ = text(self.after_properties(body[10:]))

    def after_properties(self, data):
        return data[1 + data[0] :] if self.version == 5 else data

    def read(self):
        first, length, digits = self._bytes(1)[0], 0, 0
        while True:
            byte = self._bytes(1)[0]
            length, digits = length | (byte & 127) << 7 * digits, digits + 1
            if byte < 128:
                break
        if first >> 4 == PUBLISH:
            self.largest = max(self.largest, 1 + digits + length)
        if first >> 4 == DISCONNECT:
            self.said_goodbye = True
            raise EOFError
        return first, self._bytes(length)

    def _bytes(self, count):
        data = self.stream.recv(count, socket.MSG_WAITALL) if count else b""
        if len(data) < count:
            raise EOFError
        return data

    def send(self, *parts):
        self.stream.sendall(packet(*parts))

    def greet(self, code=0, session=False, **limits):
        fields = [struct.pack(f"!B{PROPERTIES[k][1]}", PROPERTIES[k][0], v) for k, v in limits.items()]
        properties = bytes([sum(map(len, fields))]) + b"".join(fields)
        self.send(CONNACK, bytes([session, code]) + properties * (self.version == 5 and code != 1))

    def burst(self):
        """The publications that come before the client stops to wait: (identifier, payload) of each."""
        found = []
        while not found or select.select([self.stream], [], [], 0.003)[0]:
            first, body = self.read()
            assert first >> 4 == PUBLISH
            _, rest = text(body)
            size = 2 if first & 6 else 0
            found.append((rest[:size], self.after_properties(rest[size:])))
        self.most_in_flight = max(self.most_in_flight, len(found))
        return found

    def take(self, into, code=lambda: 0):
        while True:
            for identifier, payload in self.burst():
                if not (answer := code()):
                    into.append(payload)
                if identifier:
                    self.send(PUBACK, identifier + bytes([answer]) * bool(answer))

    def grant(self, code=1):
        first, body = self.read()
        assert first >> 4 == SUBSCRIBE
        self.send(SUBACK, body[:2] + b"\0" * (self.version == 5) + bytes([code]))

    def wait(self):
        while True:
            self.read()


class MockBroker:
    """Each connection is served by the next of `scripts`, and all later ones by the last."""

    def __init__(self, *scripts):
        self.scripts, self.peers = scripts, []
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._closing:
            if select.select([self._server], [], [], 0.02)[0]:
                with self._server.accept()[0] as stream, suppress(EOFError, ConnectionError):
                    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.peers.append(peer := Peer(stream))
                    self.scripts[min(len(self.peers), len(self.scripts)) - 1](peer)

    def close(self):
        self._closing = True
        self._thread.join(60)
        self._server.close()

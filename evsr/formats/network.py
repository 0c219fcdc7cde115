"""DV's network stream, `tcp://host:port`: an AEDAT 4 pipe without its first line, sent by whoever listens.

dv-processing has a reader and a writer for it, which serve as judges in the tests. They cannot serve here:
the reader drops packets silently once 1,000 wait, and the writer queues without bound for a slow client.
"""

import io
import re
import socket
import time
from contextlib import suppress
from threading import Lock, Thread
from typing import Any

from evsr.errors import DamageError, DataError, UsageError, notice

UNSENT = b"#!AER-DAT4.0\r\n"

_LOOPBACK = "127.0.0.1"
_PATIENCE_S = 5
_LINGER_S = 1  # The vendor's reader forgets what it has not yet handed on when the connection closes.
_ADDRESS = re.compile(r"tcp://(?:\[([^\]]+)\]|([\w.-]*)):([0-9]{1,5})", re.ASCII)


def is_address(name: str) -> bool:
    return name.startswith("tcp://")


def address_of(name: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(name)
    if not found or int(found[3]) > 0xFFFF:
        raise UsageError(f"{name}: is not an address; give tcp://HOST:PORT, or tcp://:PORT for this machine")
    return found[1] or found[2] or _LOOPBACK, int(found[3])


def _cause(error: OSError | UnicodeError) -> str:
    return str(getattr(error, "strerror", None) or error).partition(" (")[0].lower()


def connect(name: str) -> io.RawIOBase:
    try:
        server = socket.create_connection(address_of(name), _PATIENCE_S)
    except (OSError, UnicodeError) as error:
        raise DataError(f"{name}: cannot connect: {_cause(error)}; start its server first") from None
    server.settimeout(None)  # A still scene may send nothing for any time.
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    return _Connection(name, server)


class _Connection(io.RawIOBase):
    def __init__(self, name: str, server: socket.socket) -> None:
        self._name, self._server = name, server

    def readinto(self, buffer: Any) -> int:
        try:
            return self._server.recv_into(buffer)
        except OSError as error:
            raise DamageError(f"{self._name}: lost its server: {_cause(error)}") from None

    def close(self) -> None:
        self._server.close()
        super().close()


class Server:
    """A file for the AEDAT 4 writer, which flushes it after the header and after each packet.

    The header waits for a first client; later ones join at the next packet. The slowest sets the pace, and
    when the last has left this is a closed pipe. But a `live` input waits for nobody: a client that stops
    reading is dropped, and the server goes on without any.
    """

    def __init__(self, name: str, *, live: bool) -> None:
        host, port = address_of(name)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._listener = socket.create_server((host, port), family=family)
        except (OSError, UnicodeError) as error:
            raise DataError(f"{name}: cannot listen: {_cause(error)}; choose another address") from None
        self.name = f"tcp://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        self._live, self._unheard = live, 0
        self._header, self._unsent = b"", bytearray()
        self._clients: list[socket.socket] = []
        self._lock = Lock()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._clients and not failure:
            time.sleep(_LINGER_S)
        with suppress(OSError):  # On Linux, closing alone would leave a thread in `accept`.
            self._listener.shutdown(socket.SHUT_RDWR)
        with self._lock:
            for each in self._listener, *self._clients:
                each.close()
        if self._unheard:
            notice(f"{self.name}: {self._unheard:,} packets passed while no client was connected")

    def write(self, data: bytes) -> int:
        self._unsent += data
        return len(data)

    def flush(self) -> None:
        data, self._unsent = self._unsent, bytearray()
        if not self._header:
            self._header = bytes(data).removeprefix(UNSENT)
            notice(f"{self.name}: waiting for a client")
            while not self._clients:
                self._admit()
            Thread(target=self._admit_others, daemon=True).start()
            return
        with self._lock:
            self._clients = [client for client in self._clients if self._sent(client, data)]
            if not self._clients and not self._live:
                raise BrokenPipeError
            self._unheard += not self._clients

    def _admit(self) -> None:
        with suppress(ConnectionError):
            client, _ = self._listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            client.settimeout(_PATIENCE_S if self._live else None)
            with self._lock:
                if self._sent(client, self._header):
                    self._clients.append(client)

    def _admit_others(self) -> None:
        with suppress(OSError):  # The listener has been closed.
            while True:
                self._admit()

    def _sent(self, client: socket.socket, data: bytes | bytearray) -> bool:
        try:
            client.sendall(data)
        except OSError as error:
            if isinstance(error, TimeoutError):
                notice(f"{self.name}: dropped a client that read too little for {_PATIENCE_S} s")
            client.close()
            return False
        return True

"""`tcp://` on loopback, against the vendor's own writer and reader, and against peers that go away."""

import re
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from threading import Thread

import numpy as np
import pytest

import evsr
from evsr.errors import DamageError, collect_notices
from evsr.formats import network
from evsr.formats.network import UNSENT
from tests import shell
from tests.live.feeds import header_of, piece_of, times_in
from tests.streams import random_events

SIZE, HOST = (61, 37), "127.0.0.1"
EVENTS = random_events(3000, SIZE, 400_000, start_us=1_600_000_000_000_000)
WIRE = (header_of("aedat4", SIZE) + piece_of("aedat4", EVENTS)).removeprefix(UNSENT)


@pytest.fixture
def dv():
    return pytest.importorskip("dv_processing")


@contextmanager
def serving(*words):
    """A server on a port that the system chooses."""
    with subprocess.Popen([shell.EVSR, "convert", *words, "-o", "tcp://:0"], stdin=-1, stderr=-1) as child:
        try:
            if "-" in words:
                send(child, header_of("aedat4", SIZE) if "--lag" in words else UNSENT + WIRE)
            found = re.search(rb"tcp://(.*):(\d+): waiting", child.stderr.readline())
            assert found[1].decode() == HOST
            yield child, int(found[2])
        finally:
            child.kill()


def send(child, data):
    child.stdin.write(data)
    child.stdin.flush()


@contextmanager
def sending(data):
    """A server that sends this to its first client, and then leaves."""
    with socket.create_server((HOST, 0)) as listener:

        def serve():
            with listener.accept()[0] as client:
                client.sendall(data)

        Thread(target=serve, daemon=True).start()
        yield f"tcp://:{listener.getsockname()[1]}"


def received(client, count):
    data = UNSENT
    client.settimeout(60)
    while len(times_in("aedat4", data)[0]) < count:
        data += client.recv(1 << 16) or pytest.fail("the server left")
    return times_in("aedat4", data)[0]


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "ZSTD"])
def test_the_vendors_writer_is_read_until_it_leaves(dv, compression, tmp_path):
    np.save(tmp_path / "a.npy", EVENTS)
    command = [sys.executable, "-m", "tests.live.vendor_server", tmp_path / "a.npy", compression]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, cwd=shell.ROOT) as server:
        stream, chunks = evsr.read(server.stdout.readline().strip(), lag_us=50_000), []
        for chunk in stream:
            chunks.append(chunk.to_array())
            if sum(map(len, chunks)) == len(EVENTS):
                server.stdin.close()
    assert (stream.width, stream.height, stream.sides.camera) == (*SIZE, "DVS_1")
    assert np.array_equal(np.concatenate(chunks), EVENTS)


@pytest.mark.parametrize("lag", [[], ["--lag", "50ms"]])
def test_the_vendors_reader_gets_every_event(dv, lag, tmp_path):
    evsr.write(evsr.read(EVENTS, sensor=SIZE), tmp_path / "a.h5")
    with serving(tmp_path / "a.h5", *lag) as (child, port):
        reader, rows = dv.io.NetworkReader(HOST, port), []
        shell.wait_until(lambda: rows.extend(rows_of(reader)) or not reader.isRunning())
        assert child.wait() == 0 and tuple(reader.getEventResolution()) == SIZE
        assert rows == EVENTS.tolist()


def rows_of(reader):
    batches = iter(reader.getNextEventBatch, None)
    return [row for batch in batches if not batch.isEmpty() for row in batch.numpy().tolist()]


def test_a_live_server_outlasts_its_clients_and_admits_new_ones():
    with serving("-", "--lag", "50ms") as (child, port):
        for part in np.split(EVENTS, 3):
            with socket.create_connection((HOST, port), 60) as client:
                client.recv(1, socket.MSG_PEEK)
                send(child, piece_of("aedat4", part))
                assert np.array_equal(received(client, len(part)), part["t"])
        child.stdin.close()
        assert child.wait() == 0


def test_a_live_server_drops_a_client_that_stops_reading(monkeypatch):
    monkeypatch.setattr(network, "_PATIENCE_S", 0.01)
    with collect_notices() as lines, network.Server("tcp://:0", live=True) as server:
        with socket.create_connection(network.address_of(server.name)):
            for data in b"header", *[bytes(1 << 20)] * 64:
                server.write(data)
                server.flush()
        assert "dropped a client" in lines[-1]
    assert "passed while no client was connected" in lines[-1]


def test_any_other_server_ends_as_a_closed_pipe_when_its_client_leaves():
    with serving("-") as (child, port):
        with socket.create_connection((HOST, port), 60) as client:
            client.recv(1)
        child.stdin.close()
        assert child.wait() == 141 and not child.stderr.read()


def test_our_server_dying_between_packets_fails_its_reader():
    with serving("-", "--lag", "50ms") as (child, port):
        chunks = iter(evsr.read(f"tcp://:{port}", lag_us=50_000))
        send(child, piece_of("aedat4", EVENTS[:1]))
        assert len(next(chunks)) == 1
        child.kill()
        with pytest.raises(DamageError, match="its writer failed"):
            next(chunks)


def test_a_server_that_leaves_within_a_packet_is_an_error_and_leaves_no_file(tmp_path):
    data = WIRE + piece_of("aedat4", EVENTS[-1:])[:-3]
    with sending(data) as address:
        assert "cut short" in shell.evsr("convert", address, "-o", tmp_path / "a.h5", status=1).stderr
    assert not shell.names(tmp_path)
    with sending(data) as address:
        assert np.array_equal(evsr.read(address, salvage=True, lag_us=50_000).to_array(), EVENTS)


def test_a_reset_names_the_server():
    with socket.create_server((HOST, 0)) as listener:
        command = [shell.EVSR, "info", f"tcp://:{listener.getsockname()[1]}"]
        with subprocess.Popen(command, stderr=-1, text=True) as child:
            with listener.accept()[0] as client:
                client.sendall(WIRE)
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            assert re.fullmatch(r".*error: tcp://:\d+: .*reset by peer.*\n", child.stderr.read())
    assert child.returncode == 1


def test_bad_addresses_get_one_line(tmp_path):
    sample = shell.SAMPLES / "shapes.aedat4"
    with socket.socket() as taken:
        taken.bind((HOST, 0))
        address = f"tcp://:{taken.getsockname()[1]}"
        assert "cannot connect" in shell.evsr("info", address, status=1).lines[0]
        taken.listen()
        assert "cannot listen" in shell.evsr("convert", sample, "-o", address, status=1).lines[0]
    for words in ["tcp://"], ["tcp://:70000"], ["tcp://:0", "--to", "csv"]:
        assert len(shell.evsr("convert", sample, "-o", *words, status=2, cwd=tmp_path).lines) == 1
    assert not list(tmp_path.iterdir())

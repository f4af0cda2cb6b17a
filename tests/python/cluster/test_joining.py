"""A listening rank takes only its peers. Ranks here are threads, and all traffic is on loopback."""

import contextlib
import functools
import hmac
import os
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from program import run
from ranks import Log, free_ports

import quickwood as qw
from quickwood._core._cluster import Cluster
from quickwood.basic import LightGBMError

MAGIC = b"Quickwood ranks\0"
WELCOME, WRONG_TOKEN, NO_PLACE = 1, 2, 3


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setenv("QUICKWOOD_TIME_OUT_S", "30")
    with ThreadPoolExecutor(4) as threads:
        yield threads


@pytest.fixture
def port():
    with free_ports(1) as (one,):
        yield one


def join(rank, port, *, size=2, token="secret", host="127.0.0.1"):
    """Joins, and returns everybody's rank."""
    machines = [f"rank={rank}", f"{host}:{port}", *["127.0.0.1:0"] * (size - 1)]
    return Cluster({"machines": machines, "verbosity": 0}, token).joined([rank]).tolist()


def call(port, host="127.0.0.1"):
    """Connects to a rank that the test has started, as soon as it listens."""
    for _ in range(1500):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection((host, port), timeout=30)
        time.sleep(0.02)
    pytest.fail("the rank did not listen")


def read(connection, size):
    with connection.makefile("rb", buffering=0) as file:
        data = b""
        while len(data) < size and (more := file.read(size - len(data))):
            data += more
    return data


def greeting(challenge, *, token=b"secret", version=qw.__version__, card=(2, 1, 0, 0, 0)):
    """The handshake of src/cluster/handshake.h, written again from its description."""
    claim = MAGIC + os.urandom(32) + struct.pack("<32s5i", version.encode(), *card)
    return claim + hmac.digest(token, challenge + claim, "sha256")


def greet(connection, **options):
    """Returns the listener's verdict, having checked its proof if it owes one."""
    challenge = read(connection, 48)
    own = greeting(challenge, **options)
    connection.sendall(own)
    card, proof = struct.unpack("52s32s", read(connection, 84))
    (verdict,) = struct.unpack("<i", card[-4:])
    if verdict != WRONG_TOKEN:
        assert proof == hmac.digest(b"secret", own[:48] + challenge + card, "sha256")
    return verdict


def test_strays_neither_stop_nor_alter_the_run(pool, port):
    first = pool.submit(join, 0, port)
    with contextlib.ExitStack() as stack:
        for junk in (b"", b"GET / HTTP/1.1\r\n\r\n", MAGIC, MAGIC + bytes(500), os.urandom(5000)):
            stack.enter_context(call(port)).sendall(junk)
            with call(port) as brief:
                brief.sendall(junk)
        with call(port) as stray:
            assert greet(stray, token=b"guess") == WRONG_TOKEN
        with call(port) as one, call(port) as other:  # an answer to another's challenge
            read(other, 48)
            other.sendall(greeting(read(one, 48)))
            assert read(other, 84)[48] == WRONG_TOKEN
        for card in [(2, 0, 0, 0, 0), (2, -1, 0, 0, 0), (2, 2, 0, 0, 0), (2, 1, 0, 2, 0)]:
            with call(port) as stray:
                assert greet(stray, card=card) == NO_PLACE
        for _ in range(150):  # more than the listener has room for, all silent
            stack.enter_context(call(port))
        with pytest.raises(LightGBMError, match="has another token"):
            join(1, port, token="guess")
        assert join(1, port) == first.result(30) == [0, 1]


def test_a_second_claim_to_a_rank_is_refused(pool, port):
    first = pool.submit(join, 0, port, size=3)
    claims = [pool.submit(join, 1, port, size=3) for _ in range(2)]
    for _ in range(1500):
        if refused := [claim for claim in claims if claim.done()]:
            break
        time.sleep(0.02)
    assert "another process has taken it" in str(refused[0].exception())
    assert join(2, port, size=3) == first.result(30) == [0, 1, 2]


def test_the_listener_binds_only_the_address_it_was_given(pool):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("this machine has only one loopback address, as macOS does")
    with free_ports(1) as (port,), socket.socket() as neighbour:
        neighbour.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        neighbour.bind(("127.0.0.1", port))
        neighbour.listen()  # so a listener on all addresses could not have the port
        first = pool.submit(join, 0, port, host="127.0.0.2")
        assert join(1, port, host="127.0.0.2") == first.result(30) == [0, 1]
        with pytest.raises(LightGBMError, match=f"Binding port {port} failed"):
            join(0, port)


def test_a_caller_does_not_believe_a_listener_without_the_token(pool):
    for reply, complaint in [
        (MAGIC + bytes(32) + struct.pack("<32s5i32x", b"0", 2, 0, 1, 0, WELCOME), "another token"),
        (b"SSH-2.0-server\r\n", "not a Quickwood rank"),
    ]:
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(30)
            caller = pool.submit(join, 1, server.getsockname()[1])
            with server.accept()[0] as connection:
                connection.sendall(reply)
                assert complaint in str(caller.exception(30))


def test_what_ranks_send_cannot_be_read_on_the_way(pool, port):
    secret, heard = np.frombuffer(b"a private value!" * 5000, np.int64), bytearray()

    def exchange(rank, first_port):
        machines = [f"rank={rank}", f"127.0.0.1:{first_port}", "127.0.0.1:0"]
        return Cluster({"machines": machines, "verbosity": 0}, "secret").joined(secret)

    def relay(source, target):
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                heard.extend(chunk)
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    with socket.create_server(("127.0.0.1", 0)) as server, contextlib.ExitStack() as stack:
        server.settimeout(30)
        ranks = [pool.submit(exchange, *own) for own in enumerate([port, server.getsockname()[1]])]
        relays = stack.enter_context(ThreadPoolExecutor(4))
        for _ in ("data", "control"):
            ends = [stack.enter_context(end) for end in (server.accept()[0], call(port))]
            for pair in (ends, ends[::-1]):
                relays.submit(relay, *pair)
        assert all(np.array_equal(rank.result(30), np.tile(secret, 2)) for rank in ranks)
        relays.shutdown()
    assert len(heard) > 2 * secret.nbytes
    assert b"private" not in heard


def test_another_version_is_named_on_every_rank(pool, port):
    ranks = [pool.submit(join, rank, port, size=3) for rank in (0, 1)]
    with call(port) as data, call(port) as control:
        for channel, connection in enumerate([data, control]):
            assert greet(connection, version="9.9.9", card=(3, 2, 0, channel, 0)) == WELCOME
        expected = f"versions: rank 0 has {qw.__version__} and rank 2 has 9.9.9"
        assert all(expected in str(rank.exception(30)) for rank in ranks)
        assert expected.encode() in read(control, 1040)


def test_another_number_of_machines_is_named_on_every_rank(pool, port):
    ranks = [pool.submit(join, 0, port, size=3), pool.submit(join, 1, port, size=2)]
    expected = "rank 0 has num_machines=3 and rank 1 has num_machines=2"
    assert all(expected in str(rank.exception(30)) for rank in ranks)


def test_a_rank_that_never_comes_is_named_at_the_time_out(pool, port, monkeypatch):
    monkeypatch.setenv("QUICKWOOD_TIME_OUT_S", "1")
    with pytest.raises(LightGBMError, match="Rank 1 did not connect within the time-out of 1 s"):
        join(0, port)
    with pytest.raises(LightGBMError, match=r"Rank 0 \(127.0.0.1:\d+\) could not be reached"):
        join(1, port)


def test_the_token_comes_from_the_environment(pool, port, monkeypatch):
    monkeypatch.setenv("QUICKWOOD_CLUSTER_TOKEN", "from the environment")
    first = pool.submit(join, 0, port, token=None)
    assert join(1, port, token="from the environment") == first.result(30) == [0, 1]


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("token", [None, "", " "])
@pytest.mark.parametrize("way", ["list", "file", "launcher", "set_network", "program"])
def test_no_rank_starts_without_a_token(monkeypatch, tmp_path, way, token, rank):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUICKWOOD_TIME_OUT_S", "1")
    monkeypatch.delenv("QUICKWOOD_CLUSTER_TOKEN")
    if token is not None:
        monkeypatch.setenv("QUICKWOOD_CLUSTER_TOKEN", token)
    rows, advice = np.arange(80.0).reshape(40, 2), "variable QUICKWOOD_CLUSTER_TOKEN"
    with free_ports(2) as ports:
        machines = ",".join(f"127.0.0.1:{port}" for port in ports)
        params = {"num_machines": 2, "machines": machines, "port": ports[rank], "verbosity": -1}
        if way == "program":
            np.savetxt("rows.csv", rows, delimiter=",")
            words = [f"{name}={value}" for name, value in params.items()]
            assert advice in run("train", "rows.csv", *words, status=1).stderr
            return
        if way == "file":
            Path("machines.txt").write_text(params.pop("machines").replace(",", "\n"))
            params["machine_list_file"] = "machines.txt"
        if way == "launcher":
            launch(monkeypatch, ports[0] - 1, rank)
            params = {"num_machines": 2}
        start = functools.partial(qw.train, params, qw.Dataset(rows, rows[:, 0]), 1)
        if way == "set_network":
            booster = qw.Booster({"verbosity": -1}, qw.Dataset(rows, rows[:, 0]))
            start = functools.partial(booster.set_network, machines, ports[rank], 1, 2)
        with pytest.raises(LightGBMError, match=advice):
            start()


def launch(monkeypatch, port, rank, **more):
    """Sets the variables that torchrun sets."""
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": 2, "RANK": rank}
    for name, value in (place | more).items():
        monkeypatch.setenv(name, str(value))


def test_a_port_that_was_derived_and_is_taken_says_where_it_came_from(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        launch(monkeypatch, port - 1, 0)
        with pytest.raises(LightGBMError, match=rf"{port}.*MASTER_PORT \+ 1.*local_listen_port"):
            Cluster({"num_machines": 2})
        with pytest.raises(LightGBMError, match=r"in use$"):
            Cluster({"num_machines": 2, "local_listen_port": port})


def test_a_machine_list_file(pool, tmp_path):
    with free_ports(2) as ports:
        path = tmp_path / "machines.txt"
        path.write_text(f"127.0.0.1 {ports[0]}\r\n\n  localhost:{ports[1]}\n")
        params = [{"machine_list_file": path, "port": port, "verbosity": -1} for port in ports]
        assert [cluster.rank for cluster in pool.map(Cluster, params)] == [0, 1]


def test_ipv6(pool, tmp_path):
    with contextlib.ExitStack() as stack:
        try:
            ports = stack.enter_context(free_ports(2, "::1"))
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
        # The second rank's IPv4 address reaches the third over IPv6.
        ranks = [pool.submit(join, rank, ports[0], size=3, host="[::1]") for rank in range(3)]
        assert [rank.result(30) for rank in ranks] == [[0, 1, 2]] * 3
        path = tmp_path / "machines.txt"
        path.write_text(f"::1 {ports[0]}\n[::1]:{ports[1]}\n")
        params = [{"machine_list_file": path, "port": port, "verbosity": -1} for port in ports]
        assert [cluster.rank for cluster in pool.map(Cluster, params)] == [0, 1]


@pytest.mark.parametrize("n_local", [1, 2])
def test_a_launcher_that_names_loopback_to_other_machines_gets_a_warning(
    pool, port, monkeypatch, n_local
):
    monkeypatch.setattr(qw._core._log.output, "info", (log := Log()).info)
    launch(monkeypatch, port - 1, 0, LOCAL_WORLD_SIZE=n_local)
    second = pool.submit(join, 1, port)
    assert Cluster({"num_machines": 2, "verbosity": 0}, "secret").joined([0]).tolist() == [0, 1]
    assert second.result(30) == [0, 1]
    assert any("cannot reach rank 0" in line for line in log) == (n_local == 1)

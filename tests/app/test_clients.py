"""What real clients and load balancers send, and how connections end."""

import gzip
import http.client
import json
import socket
import subprocess
from contextlib import suppress

import pytest

from app.config import Config
from tests.conftest import require
from tests.models import WINDOW, csv_of, waves
from tests.processes import Server

BODY = json.dumps({"window": waves(WINDOW).tolist()}).encode()
CSV = csv_of(waves(WINDOW)).encode()
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"


@pytest.fixture(scope="module")
def expected(server):
    return server.http.post("/forecast/ridge", content=BODY).json()["forecast"]


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=10)


def reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return json.load(response)


def test_curl_with_http2_gets_its_forecast(server, expected):
    command = [require("curl"), "-sS", "--noproxy", "*", "--http2", "-d", "@-", f"{server.url}/forecast/ridge"]
    printed = subprocess.run(command, input=BODY, capture_output=True, check=True, timeout=30).stdout
    assert json.loads(printed)["forecast"] == expected


def test_an_upgrade_is_passed_over_however_the_body_comes(server, expected):
    head = b"POST /forecast/ridge HTTP/1.1\r\nHost: here\r\n" + UPGRADE
    sized = head + b"Content-Length: %d\r\n" % len(BODY)
    with connect(server) as connection:
        connection.sendall(sized + b"\r\n" + BODY)
        assert reply(connection)["forecast"] == expected
        connection.sendall(head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY))
        assert reply(connection)["forecast"] == expected
        connection.sendall(sized + b"Expect: 100-continue\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(BODY)
        assert reply(connection)["forecast"] == expected


@pytest.mark.parametrize(
    ("media_type", "packed"),
    [
        ("application/json", gzip.compress(BODY)),
        ("application/json", gzip.compress(BODY[:9]) + gzip.compress(b" " * 2**20 + BODY[9:]) + b"\0\0"),
        ("text/csv", gzip.compress(CSV)),
        ("application/gzip", gzip.compress(gzip.compress(CSV))),
    ],
    ids=["json", "joined and padded", "csv", "a gzipped file"],
)
def test_any_body_may_be_gzipped(server, expected, media_type, packed):
    headers = {"Content-Type": media_type, "Content-Encoding": "GZip"}
    assert server.http.post("/forecast/ridge", content=packed, headers=headers).json()["forecast"] == expected


@pytest.mark.parametrize(
    ("encoding", "body", "status", "words"),
    [
        ("br", BODY, 415, "must be gzip, or absent; found 'br'"),
        ("gzip, gzip", BODY, 415, "found 'gzip, gzip'"),
        ("gzip", BODY, 400, "not valid gzip: incorrect header check"),
        ("gzip", gzip.compress(BODY)[:-4], 400, "it ends too soon"),
        ("identity", gzip.compress(gzip.compress(CSV)), 400, "gzip inside gzip"),
    ],
    ids=["other", "twice", "plain", "cut short", "nested"],
)
def test_other_encodings_and_broken_gzip_are_refused(server, encoding, body, status, words):
    problem = server.http.post("/forecast/ridge", content=body, headers={"Content-Encoding": encoding}).json()
    assert (problem["status"], words in problem["detail"]) == (status, True)


def test_slow_headers_and_idle_connections_are_ended(zoo_path):
    assert Config().keep_alive > 60
    with Server(zoo_path, "--header-timeout", 0.3, "--keep-alive", 2) as server:
        with connect(server) as slow, connect(server) as silent, connect(server) as used:
            for connection in (slow, used):
                connection.sendall(b"GET /livez HTTP/1.1\r\nHost: here\r\n\r\n")
                assert reply(connection) == {"status": "ok"}
            slow.sendall(b"GET /livez HTTP/1.1\r\nHo")
            assert reply(slow)["detail"] == "a request's headers must arrive within 0.3 s"
            assert [connection.recv(1) for connection in (slow, silent, used)] == [b""] * 3


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"POST /forecast/dsanet HTTP/1.1\r\nHost: here\r\nContent-Length: many\r\n\r\n", 400),
        (b"GET /livez HTTP/1.1\r\nX-Long: " + b"a" * 70_000, 431),
    ],
    ids=["malformed", "endless headers"],
)
def test_bad_http_is_refused(server, sent, status):
    with connect(server) as connection:
        connection.sendall(sent)
        assert reply(connection)["status"] == status


def test_a_connection_cannot_queue_requests_without_end(server):
    answers = b""
    with connect(server) as connection, suppress(ConnectionResetError):
        connection.sendall(b"GET /livez HTTP/1.1\r\nHost: here\r\n\r\n" * 1000)
        while piece := connection.recv(1 << 16):
            answers += piece
    assert answers.count(b"200 OK") < 1000
    assert server.get("/livez").status_code == 200

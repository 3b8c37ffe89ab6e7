"""seeds.py TARGET DIRECTORY: writes the inputs that a target starts from."""

import json
import struct
import sys
from pathlib import Path

SAVED = Path(__file__).parents[1] / "unit" / "recorder" / "version_1.json"
# Each of its lists in turn is empty, as in a quiet service's file.
EMPTIED = [
    json.dumps({**json.loads(SAVED.read_bytes()), name: []}).encode()
    for name in ("samples", "processes", "operations", "findings")
]
UPGRADE = (
    b"Connection:keep-alive, Upgrade\nUpgrade:websocket\nSec-WebSocket-Version:13\n"
    b"Sec-WebSocket-Key:AAECAwQFBgcICQoLDA0ODw==\nSec-WebSocket-Protocol:liveflame.v1\n"
)
RECORDS = (
    b"f\x01\x04main\x06app.py" b"f\x09\x06w;\n\"\xff\\\x00" b"k\x02\x00\x00\x02\x01\x0b"
    b"t\x07\x06worker" b"s\x00\x07\x00\x08\x55\x56" b"p\x00\x08\x00\x03" b"o\x00\x07\x00\x08"
)  # fmt: skip
TASKS = (
    b"a\x00\x07\x00\x55\x56" b"l\x91\x00\x07\x00\x14" b"l\x91\x81\x07\xf0\x10"
    b"c\x00\x03\x01" b"g\x01\x00\x02" b"g\x02\xf3\x01"
    b"c\x01\x02\x00" b"g\x01\x00\x02" b"r\x05\x00\x02\x03a\xff\x00"
)  # fmt: skip
HANGS = (
    b"f\xff\xff\xff\xff\xff\x04spin\x09libc.so.6" b"k\x02\x00\x00\x02\x02\x00" b"d\x00\x09\x01\x02"
    b"h\xc1\x00\x07\x01\x14\x01\x03" b"h\xc1\x00\x07\x01\x10\x02\x00"
    b"h\xc1\x00\x08\x00\x10\x03\x00"
    b"z\x01\x00\x02\x07\x01\x02\x08\x00\x03"
)  # fmt: skip


def message(kind, content):
    return struct.pack("<BH", kind, len(content)) + content


WORKER = (
    b"u\x05" + RECORDS + b"v\x00\x0eoperation\0pay\0" b"s\x00\x07\x00\x11\x55\x56"
    b"e\x00\x51\x91\x02\x03" b"q\x09\xc1\x00\x07\x00\x03\x03pay"
)  # fmt: skip
PAST = (
    b"f\x01\x04main\x06app.py" b"v\x00\x04a\0b\0" b"i\x00\x91\x05" b"i\x01\x00\x00"
    b"i\x01\x01\x00" b"i\x02\x05\x07\x00\x00\x01t" b"i\x02\x06\x07\x09\x91\x01u"
    b"i\x03\xc1\xa1\x01\x00\x28\x55\x56" b"i\x04\xd1\xc3\x01\x01\x03\x00\x00"
    b"i\x05\x05\xc1\x02\x55\1\2\3\4\5\6\7" b"i\x06\xc1\x91\x09\x01\x04\x06s\0pay\0"
    b"i\x06\xc1\x91\x00\x01\x0a\x11\7\0\0\0\1\0\0\0\1\0\0\0s\0\0t\0"
)  # fmt: skip


def world(choice, depth=3, codes=2, unit=5, table=12, form=0, length=4):
    sizes = [0xE000 + n if n > 32 else n for n in (depth - 1, codes - 1, unit, table, length)]
    recipe = struct.pack("<B4HBH", choice, *sizes[:4], form, sizes[4])
    return recipe + b"name\xe9\x00\x01\x00" + b"\xd8\x01\x02\xe8\x02\xf8"


def line_table(table, offset=6):
    return struct.pack("<ihBBB", 10, offset, 1, 2, 3) + table


# A trace, its sample and contention, a holder, and a block that is allocated and freed.
MEMORY = (
    b"V\1\1s\0\7\0\x10\x51\x51C\0\7\0\x12\x51\0O\7\0\0\1\5\7\0\0\0L"
    b"A\0\x91\7\0\1\0M\0\x91\7\0\1\0M\0\x91\7\0\1\1U\0\0\1\0\0\0"
)

SEEDS = {
    "access": [
        b"Host:localhost:6160\nOrigin:http://localhost:6160\nSec-Fetch-Site:same-origin",
        b"Host:[::1]:80\nSec-Fetch-Site:cross-site\nListen:::1",
        b"Host:127.0.0.1\nX-Forwarded-For:192.0.2.1\nVia:1.1 proxy\nHost:example.test",
        b"Host:a.test\nOrigin:https://a.test\nAuthorization:Basic dTpzZXNhbWU=\nUpgrade:websocket",
        b"Authorization:Bearer sesame\nSec-WebSocket-Protocol:liveflame.token.c2VzYW1l",
    ],
    "frames": [
        *(world(choice, form=form) for choice in (0, 1, 2, 6, 7, 0x81) for form in (0, 6, 0x3B)),
        world(1, depth=1050),
        world(0, depth=90, codes=80, form=3, length=590),
        world(0, unit=4000, table=8000),
        world(2) + b"\x00\x80\x0a\x82" + b"\x83\x81\x0b\x04\x10",
        world(6) + b"\x00\x01\x04\x00",
        world(6) + b"\x00\x01\x04\x00" + b"\x00\x03\x05\x03",  # a circle within a circle
        world(7, form=8) + b"\x00\x0a\x00\x0b" + b"\x02\x0d\x05\x09",
    ],
    "lines": [
        line_table(b"\x02\x01\x04\xff\x08\x80\xfe\x7f"),
        line_table(b"\x80\x00\xd8\x04\x09\xe8\x42\x01\xf0\x03\x01\x05\x06\xf9", offset=8),
    ],
    "options": [
        b"--port\n0\n--hz=250\n--paused\n--host\n[::1]\napp.py",
        b"--profiler-memory\n1.5 GiB\n--capture=read\n--paused=off\n-m\napp",
        b"--output\nout.folded\n--mode\nwall\n--profiler-memory=9000000b\n--\nsh",
        b"--hz=250\x1d\n--profiler-memory=9\x1dm",
    ],
    "link": [
        message(3, bytes(8) + b"GET\0/api/v1/profile\0mode\0all\0") + message(6, bytes(8)),
        message(3, bytes(8) + b"GET\0/api/v1/profile\0seconds\x009\0") + message(4, bytes(8)),
        message(2, bytes(24) + struct.pack("<4I", 1, 8, 7, 0)),
        message(20, b"\x14" * 104),
    ],
    "proc": [
        b"\x00202 0x7f0012345678 0x189 0x0 0x0 0x0 0xffffffff 0x7ffc0 0x7f001\n",
        b"\x00running\n",
        b"\x0112 (a) b) R 1 12 12 0 -1\n",
        b"\x00Name:\tpython\nSigBlk:\t0000000000400000\n",
        b"\x00 0: 0100007F:AAAA 0100007F:BBBB 01 0:0 00:0 0 1000 0 4242 1\n",
        b"\x0065534\n         0          0 4294901761\n",
    ],
    "registry": [b"url=https://[fe80::1%25lo]:6160/\ntoken=a/b\n", b"url=unix:/run/s\npid=1\n"],
    "request": [
        b"GET /api/v1/profile?mode=wall&format=folded&last=1.5e1&thread=w%6Frker+1&lines=true",
        b"GET /api/v1/profile?mode=all&from=0&to=1800000000.25",
        b"GET /api/v1/profile?seconds=0.1&format=json",
        b"GET /api/v1/stream?mode=gil\n" + UPGRADE,
        b"GET /api/v1/profile?mode=tasks&nest=true&seconds=1",
        b"GET /api/v1/tasks?name=%ff&id=9007199254740991&group=1&awaited_by=2&limit=2&offset=1",
        b"GET /api/v1/findings",
        b"GET /api/v1/threads?native=true",
        b"GET /api/v1/lanes?last=5&thread=worker&limit=3",
        b"GET /api/v1/profile?mode=all&state=gil_wait",
        b"GET /api/v1/profile?format=pprof&mode=wall&lines=false&label=tenant:a%3Ab&pid=4242",
        b"GET /api/v1/profile?format=speedscope&operation_id=9007199254740991",
        b"GET /api/v1/profile?format=html&seconds=1&pid=2147483647",
        b"GET /api/v1/profile?format=text&width=40&mode=tasks",
        b"GET /api/v1/source?file=app.py&mode=wall&last=60&label=a:",
        b"GET /api/v1/timeline?from=1&to=1e11&points=4000&pid=1",
        b"GET /api/v1/operations?last=1e9&pid=1",
        b"GET /api/v1/processes",
        b"GET /debug/fgprof?seconds=1&format=folded",
        b"GET /debug/pprof/profile?seconds=3600",
        b"GET /metrics",
        b"HEAD /api/v1/openapi.json",
        b"HEAD /index.html",
        b'POST /api/v1/start\n\n{"hz": 200, "seconds": "3\\u0030", "native": true}',
        b'POST /api/v1/stop\n\n{"a": [[{"b": null}]], "c": {}}',
        b"POST /api/v1/start\nContent-Length:17\nExpect:100-continue\n\nhz=1&seconds=%31",
        b"POST /api/v1/reset",
    ],
    "saved": [
        bytes([request]) + file for file in (SAVED.read_bytes(), *EMPTIED) for request in range(9)
    ],
    "store": [
        b"\x03\x00\x01" + RECORDS + b"E\xa1SQ\x85w\x08\x00x\x07\x00E\xa3S",
        b"\x03\x01\x49\x20\x00\x06workerR\x81\xff\x00" + RECORDS + b"E\xa1SZE\xc5SQ\x30\0\0\x09\0",
        b"\x00\x00\x00Sm\xffE\xa1Sm\xffE\xb1m\xffE\xe1S",
        b"\x02\x00\x00" + RECORDS + b"j\x03\x08\0\0\0\0\x01\0\0\0b\x14\x00\x09E\x91",
        b"\x03\x00\x03R\x81\xff\x00" + RECORDS + TASKS + b"L\x09\xa1SQ\x80c\0\0\0E\xa1PSZS",
        b"\x00\x00\x80Sc\0\x09\0n\xffE\xa1Sc\x01\x09\0n\xffr\1\0\0\0L\x01\xb1Sn\xffE\xe1SQ\x81",
        b"\x03\x04\x01\x03T\x01\x03\xff\x00" + RECORDS + HANGS + b"D\xa1SW\x01\x03E\xa1SZS",
        b"\x03\x08\x01\x05\x0doperation:pay" + WORKER + b"E\xa1SB\x09\0K\x05SH\0F\x01\x05\0",
        b"\x03\x00\x01" + PAST + b"E\xa1SH\0" + WORKER + b"E\xe1S" + PAST + b"E\x00H\x09",
        b"\x00\x00\x00" + b"y\xffE\xc3Su\x05y\xffE\xd1K\x05m\x40u\x06" * 3 + b"H\x40",
        b"\x00\x10\x01" + RECORDS + MEMORY + b"E\xa1SX\1N\0\x91\7\0\1\1E\xa1SK\5H\0X\2",
    ],
    "sql": [
        b"\x01SELECT \"a\".\"b\", [c] FROM t WHERE d IN (%s, %s) AND e = 'it''s' -- note",
        b"\x02INSERT INTO t (a) VALUES ($1, E'\\'', $x$ y $x$), (-1.5e3, /* /* */ */ NULL)",
        b"\x03UPDATE `t` SET a = \"b\", c = _utf8mb4'd' # note",
        b"\x00SAVEPOINT s1; SELECT q'[a]', :name FROM dual",
    ],
    "token": [
        b"s~cr>t??\nBearer  s~cr>t?? ",
        b"s~cr>t??\nBasic Z286c35jcj50Pz8=",
        b"s~cr>t??\nliveflame.v1, liveflame.token.c35jcj50Pz8",
    ],
    "utf8": [
        b"\x08" + "aé€\U0001f525".encode(),
        b"\xff\x00\xc0\x80\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82",
    ],
}

if __name__ == "__main__":
    directory = Path(sys.argv[2])
    directory.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[sys.argv[1]]):
        (directory / f"seed-{number}").write_bytes(seed)

"""The framing, and the host's handling of a worker that lies."""

import io
import json
import random
import socket
import threading
from contextlib import suppress

import pytest

from sandbox import Limits, SandboxError, Workspace
from sandbox.backends.docker.container import _STREAM_HEADER, _ContainerCell
from sandbox.cell import Cell
from sandbox.exchange import Exchange
from sandbox.transfer import Changes, Parcel
from sandbox.worker import frames
from sandbox.worker.capture import Capture
from sandbox.worker.frames import encode

STARTED = encode(frames.STARTED)
OK = frames.encode_json(frames.RESULT, {"status": "ok", "exit_code": 0})


def pieces(data, generator):
    stream = io.BytesIO(data)
    return iter(lambda: stream.read(generator.choice([1, 2, 7, 300, 70_000])), b"")


class Scripted(Cell):
    def __init__(self, data):
        super().__init__(None)
        self.read = io.BytesIO(data).read

    def send(self, data):
        pass

    def last_words(self):
        return ""

    def _remove(self):
        pass


def exchange(data, folder, **limits):
    workspace = Workspace(folder / "run")
    with Changes(workspace.contents) as changes:
        execution = Exchange(Scripted(data), Limits(**limits), Parcel(), changes).run("", "test")
        workspace.contents.move_in(changes.staged)
        workspace.commit(changes.delta)
    return execution, workspace


@pytest.mark.parametrize("seed", range(20))
def test_frames_survive_any_splitting_by_the_engine(seed):
    generator = random.Random(seed)
    sizes = [generator.choice([0, 1, 5, 4096, frames.CHUNK]) for _ in range(12)]
    sent = [(generator.randbytes(1), generator.randbytes(size)) for size in sizes]
    ours, theirs = socket.socketpair()

    def engine():
        with theirs:
            for piece in pieces(b"".join(encode(*frame) for frame in sent), generator):
                noise = _STREAM_HEADER.pack(2, 3) + b"err" + _STREAM_HEADER.pack(1, 0)
                theirs.sendall(noise * generator.randrange(2) + _STREAM_HEADER.pack(1, len(piece)) + piece)

    threading.Thread(target=engine).start()
    with ours:
        cell = _ContainerCell(None, "name", ours)
        assert [frames.read_frame(cell.read) for _ in sent] == sent
        with pytest.raises(EOFError):
            frames.read_frame(cell.read)


def test_a_frame_that_dribbles_in_is_read_once():
    stream, asked = io.BytesIO(data := encode(frames.DATA, bytes(frames.CHUNK))), []
    frames.read_frame(lambda size: asked.append(size) or stream.read(1))
    assert len(asked) == len(data)


@pytest.mark.parametrize("seed", range(50))
def test_a_capture_is_the_head_and_tail_of_the_whole(seed):
    generator = random.Random(seed)
    text = "".join(generator.choices("aé€😀\n", k=generator.choice([0, 100, 110, 5000])))
    capture, limit = Capture(limit := generator.randrange(256, 270)), limit
    for piece in pieces(text.encode(), generator):
        capture.add(piece)
        assert len(capture.head + capture.tail) <= limit
    if len(text.encode()) <= limit:
        assert capture.text() == text
        return
    head, _, rest = capture.text().partition("\n[... ")
    count, _, tail = rest.partition(" bytes left out ...]\n")
    start, end = len(capture.head), len(capture.head) + int(count.replace(",", ""))
    assert (head, tail) == (
        text.encode()[:start].decode(errors="replace"),
        text.encode()[end:].decode(errors="replace"),
    )


@pytest.mark.parametrize(
    "name",
    [b"../x", b"/x", b"a/../../x", b"", b"a//b", b"a\0", b"..\\x", b"\xff", b"\x1b[2J", b".GIT/hooks/x", b"a" * 300],
)
@pytest.mark.parametrize("kind", [frames.FILE, frames.FOLDER, frames.REMOVED])
def test_a_bad_name_is_refused(tmp_path, kind, name):
    with pytest.raises(SandboxError, match="malformed"):
        exchange(STARTED + encode(kind, name) + OK, tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "lie",
    [
        b"D\xff\xff\xff\xff",
        STARTED,
        encode(frames.DATA, b"no file"),
        encode(frames.STDOUT),
        encode(frames.STDOUT, bytes(100_000)) * 2,
        encode(frames.FILE, b"big") + encode(frames.DATA, bytes(frames.CHUNK)) * 5,
        encode(frames.FOLDER, b"again") * 20_001,
        encode(frames.RESULT, b"[" * 100_000),
        encode(frames.RESULT, b'{"status": "fine"}'),
        encode(frames.RESULT, b'{"status": "ok", "left_out": [-1, 0]}'),
    ],
    ids=lambda lie: repr(lie[:24]),
)
def test_a_worker_past_its_bounds_is_refused(tmp_path, lie):
    with pytest.raises(SandboxError, match="malformed"):
        exchange(STARTED + lie + OK, tmp_path, disk_mib=1)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_damaged_streams_end_in_a_result_or_a_sandbox_error(tmp_path):
    generator, results = random.Random(0), 0
    kinds = [frames.FILE, frames.PROGRAM, frames.FOLDER, frames.REMOVED]
    for _ in range(400):
        stream = bytearray(STARTED + encode(frames.STDOUT, b"out"))
        for _ in range(generator.randrange(6)):
            stream += encode(kind := generator.choice(kinds), generator.choice([b"a", b"a/b", b"a/b/c", b"b"]))
            stream += encode(frames.DATA, generator.randbytes(3)) if kind == frames.FILE else b""
        stream += OK
        for _ in range(generator.randrange(3)):
            stream[generator.randrange(len(stream))] = generator.randrange(256)
        with suppress(SandboxError):
            _, workspace = exchange(bytes(stream), tmp_path)
            assert all(path.is_relative_to(tmp_path / "run") for path in workspace.files().values())
            results += 1
    assert 100 < results < 400
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_notes_reach_no_terminal_raw(tmp_path):
    result = json.dumps({"status": "ok", "notes": ["\x1b[2Jhello"]}).encode()
    assert exchange(STARTED + encode(frames.RESULT, result), tmp_path)[0].stderr == "[sandbox] [2Jhello\n"


def test_silence_is_the_sandbox_s_failure(tmp_path):
    with pytest.raises(SandboxError, match="stopped from outside"):
        exchange(STARTED, tmp_path)

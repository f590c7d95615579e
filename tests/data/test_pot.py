import re
import struct

import numpy as np
import pytest

from dnnuo_tf.data.datasets.pot import read_pot

STROKES = [[[10, 20], [30000, 40]], [[-1, 7]]]


def record(strokes=STROKES, tag=b"\xa1\xb0\0\0"):
    points = [point for stroke in strokes for point in [*stroke, (-1, 0)]]
    body = b"".join(struct.pack("<hh", *point) for point in [*points, (-1, -1)])
    return struct.pack("<H4sH", 8 + len(body), tag, len(strokes)) + body


def patched(offset, data):
    return record()[:offset] + data + record()[offset + len(data) :]


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "1101-c.pot").write_bytes(data)
        characters = read_pot(tmp_path / "1101-c.pot")
        assert all(s.dtype == np.float32 for _, strokes in characters for s in strokes)
        return [(name, [s.tolist() for s in strokes]) for name, strokes in characters]

    return read


def test_bytes_written_out(read):
    data = bytes.fromhex("1400 a1b00000 0100 0201 0300 ffff0000 ffffffff")
    assert read(data) == [("啊", [[[258, 3]]])]


@pytest.mark.parametrize(
    ("tag", "character"), [("bcb0", "凹"), ("4081", "丂"), ("0021", "!"), ("4100", "A")]
)
def test_tags(read, tag, character):
    assert read(record(tag=bytes.fromhex(tag + "0000"))) == [(character, STROKES)]


def test_random_files_round_trip(read):
    rng = np.random.default_rng(0)
    expected = [
        (
            bytes([0xB0, rng.integers(0xA1, 0xBF)]).decode("gbk"),
            [
                rng.integers(0, 2**15, (n, 2)).tolist()
                for n in rng.integers(1, 30, count)
            ],
        )
        for count in rng.integers(1, 20, 50)
    ]
    records = [record(strokes, name.encode("gbk")[::-1]) for name, strokes in expected]
    assert read(b"".join(records)) == expected


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (patched(0, b"\0\0"), "size must be"),
        (patched(0, b"\x1f\0"), "size must be"),
        (patched(0, b"\xfc\xff"), "size must be"),
        (patched(0, b"\x40\0"), "end marker"),
        (patched(28, b"\0\0"), "end marker"),
        (patched(2, b"\xff\xff"), "tag must be.*ff ff 00 00"),
        (patched(2, b"\0\0"), "tag must be"),
        (patched(2, b"ab"), "tag must be"),
        (patched(6, b"\3\0"), "3 strokes.*Received: 2 strokes"),
        (patched(6, b"\1\0")[:24] + b"\0" * 4 + b"\xff" * 4, "2 more points"),
    ],
)
def test_damage_is_reported_with_its_offset(read, damaged, message):
    with pytest.raises(ValueError, match=f"1101-c.pot.*byte offset 32\\..*{message}"):
        read(record() + damaged + record())


def test_every_truncation(read):
    for length in range(65):
        data = (record() * 2)[:length]
        if length % 32:
            with pytest.raises(ValueError, match=f"byte offset {length // 32 * 32}\\."):
                read(data)
        else:
            assert read(data) == [("啊", STROKES)] * (length // 32)


def test_fuzz(read):
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(500):
        data = bytearray(record() * 4)
        start = int(rng.integers(len(data)))
        data[start : start + rng.integers(4)] = rng.bytes(int(rng.integers(4)))
        try:
            characters = read(data)
        except ValueError as error:
            refused += 1
            offset = int(re.search(r"byte offset (\d+)", str(error))[1])
            assert offset - start // 32 * 32 in (0, 32)
        else:
            # With no checksum a changed coordinate passes, but it must stay contained.
            assert len(characters) == 4
            assert characters.count(("啊", STROKES)) >= 3
    assert 250 < refused < 500

"""Bad bytes never raise or warn, cost little, and keep their file."""

import contextlib
import random
import struct
import tracemalloc
import zlib

import pytest

from tests.inventory.files import PLACE, exif, jpeg, lost, png, saved, segment, xmp
from tests.inventory.test_holdings import HOLDINGS

pytestmark = pytest.mark.filterwarnings("error")


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(min(len(data), rng.choice([64, 512, len(data)])))
        data[at : at + rng.choice([0, 1, 1, 4])] = rng.choice(
            [b"\0", b"\xff" * 4, bytes(4), rng.randbytes(1)]
        )
    return bytes(data[: rng.choice([None, None, rng.randrange(len(data))])])


@pytest.mark.parametrize("name", HOLDINGS)
def test_a_mutated_file_is_within_itself(name):
    rng = random.Random(name)
    for data in filter(None, (make() for make in HOLDINGS[name])):
        for _ in range(30):
            damaged = mutated(data, rng)
            assert lost(damaged, damaged) == ()


def test_a_loop_of_directories_ends():
    block = b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<HHHIII", 1, 34665, 4, 1, 8, 8)
    assert lost(jpeg(segment(0xE1, block))) == ()


def test_a_broken_block_keeps_its_file():
    block = exif(gps=PLACE)
    assert lost(saved(exif=block.replace(b"II*", b"XX*"))) == ("unreadable metadata",)
    assert lost(saved(exif=block[:10] + b"\xff" + block[11:])) != ()
    assert lost(saved(xmp=xmp('xmp:Rating="5"')[:-3])) == ("unreadable metadata",)


def shared_values():
    entries = b"".join(struct.pack("<HHII", 50000 + n, 7, 10**6, 8) for n in range(1000))
    return b"II*\0\x08\0\0\0" + struct.pack("<H", 1000) + entries + b"\1" * 10**6


def text_chunk(packet):
    return png((b"tEXt", b"XML:com.adobe.xmp\0" + packet))


BOMBS = {
    "compressed text": lambda: png(*[(b"zTXt", b"a\0\0" + zlib.compress(b"a" * 2**22))] * 200),
    "entities": lambda: text_chunk(b'<!DOCTYPE a [<!ENTITY e "5">]>' + xmp('xmp:Rating="&e;"')),
    "a long namespace": lambda: text_chunk(
        xmp(f'xmlns:n="{"n" * 10**5}" ' + " ".join(f'n:a{n}="1"' for n in range(10**4)))
    ),
    "nesting": lambda: text_chunk(xmp("", "<new:A>" * 5000 + "</new:A>" * 5000)),
    "shared values": shared_values,
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_held_unopened(kind):
    data = BOMBS[kind]()
    with contextlib.ExitStack() as stack:
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        assert lost(data) == ("unreadable metadata",)
        assert tracemalloc.get_traced_memory()[1] < 100e6

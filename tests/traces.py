"""Search a store's folder as someone would who wants to find what was deleted."""

import re
import struct
from pathlib import Path

import google_crc32c
import numcodecs
import pyarrow as pa

ZSTD = b"\x28\xb5\x2f\xfd"


def traces(folder):
    """Every file's name and bytes, and all that Icechunk's compression and Blosc hide in them."""
    found = []
    for file in Path(folder).rglob("*"):
        data = file.read_bytes() if file.is_file() else b""
        if data.startswith(b"ICE"):
            data = pa.CompressedInputStream(pa.BufferReader(data[data.index(ZSTD) :]), "zstd").read()
        found += [str(file.relative_to(folder)).encode(), data, *_chunks(data)]
    return b"".join(found)


def _chunks(data):
    """Small chunks lie inside manifests. Each starts with Blosc's header, and ends with a checksum."""
    for match in re.finditer(b"\x02\x01(?=.{14})", data, re.DOTALL):
        start = match.start()
        end = start + struct.unpack_from("<I", data, start + 12)[0]
        if data[end : end + 4] == google_crc32c.value(data[start:end]).to_bytes(4, "little") and end > start:
            yield bytes(numcodecs.Blosc().decode(data[start:end]))

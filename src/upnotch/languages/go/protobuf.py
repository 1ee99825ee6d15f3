"""Reads as much of the wire format of Protocol Buffers as Go's profiles use: integers, and strings of bytes.

`pprof.py` reads a CPU profile with this.
"""

import io
from collections import defaultdict

# An integer is written seven bits to a byte, the lowest first. The top bit of a byte says that another follows.
_BITS_PER_BYTE = 7
_VALUE_BITS = 0x7F
_ANOTHER_BYTE_FOLLOWS = 0x80
# A field's key is its number times this, plus its wire type.
_WIRE_TYPES = 8
# This is the wire type of a string of bytes, which its length comes before.
_LENGTH_DELIMITED = 2


class ProtoMessage:
    """One message, whose fields are asked for by their numbers."""

    def __init__(self, encoded: bytes) -> None:
        self._integers = defaultdict[int, list[int]](list)
        self._byte_strings = defaultdict[int, list[bytes]](list)
        stream = io.BytesIO(encoded)
        while stream.tell() < len(encoded):
            field, wire_type = divmod(_read_integer(stream), _WIRE_TYPES)
            value_or_length = _read_integer(stream)
            if wire_type == _LENGTH_DELIMITED:
                self._byte_strings[field].append(stream.read(value_or_length))
            else:
                self._integers[field].append(value_or_length)

    def integer(self, field: int) -> int:
        """Return a single integer. A zero is not written, so that is the value of a field that is absent."""
        values = self._integers[field]
        return values[-1] if values else 0

    def integers(self, field: int) -> list[int]:
        """Return a repeated integer, whether it was written one at a time or packed into a string of bytes."""
        values = list(self._integers[field])
        for packed in self._byte_strings[field]:
            stream = io.BytesIO(packed)
            while stream.tell() < len(packed):
                values.append(_read_integer(stream))
        return values

    def texts(self, field: int) -> list[str]:
        return [encoded.decode(errors="replace") for encoded in self._byte_strings[field]]

    def messages(self, field: int) -> list["ProtoMessage"]:
        return [ProtoMessage(encoded) for encoded in self._byte_strings[field]]


def _read_integer(stream: io.BytesIO) -> int:
    number = 0
    shift = 0
    while True:
        byte = stream.read(1)[0]
        number |= (byte & _VALUE_BITS) << shift
        if not byte & _ANOTHER_BYTE_FOLLOWS:
            return number
        shift += _BITS_PER_BYTE

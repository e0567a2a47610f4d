"""The other side of tensor_files.rs: `write` makes files and lists what they hold, and `check` reads their copies."""

import itertools
import json
import struct
import sys
import zlib
from pathlib import Path

import numpy as np

COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def arrays():
    kinds = "i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 b1".split()
    shapes = itertools.cycle([(), (5,), (3, 4), (2, 3, 4), (2, 0, 3)])
    for at, (kind, endian, order, version, _) in enumerate(itertools.product(kinds, "<>", "CF", (1, 2, 3), range(2))):
        shape = next(shapes)
        values = np.arange(np.prod(shape)).reshape(shape) * 2.5 - (0 if kind[0] in "ub" else 9)
        yield f"{at}.npy", np.array(values, dtype=endian + kind, order=order), version


def images():
    for size, channels in itertools.product((1, 2), COLOR_TYPES):
        shape = (2, 3) if channels == 1 else (2, 3, channels)
        yield f"{size}x{channels}.png", (np.arange(6 * channels) * 1001).astype(f">u{size}").reshape(shape), channels


def dtype_name(array):
    return array.dtype.kind.replace("b", "u") + str(8 * array.itemsize)


def shown(array):
    return f"{dtype_name(array)}{list(array.shape)} {{{', '.join(f'{float(x):g}' for x in array.flat)}}}"


def png(width, height, depth, color, rows, extra=()):
    header = struct.pack(">IIBBBBB", width, height, depth, color, 0, 0, 0)
    chunks = [b"IHDR" + header, *extra, b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def write():
    for name, array, version in arrays():
        with open(name, "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
        print(name, shown(array))
    for name, array, channels in images():
        Path(name).write_bytes(png(3, 2, 8 * array.itemsize, COLOR_TYPES[channels], [row.tobytes() for row in array]))
        print(name, shown(array))
    Path("palette.png").write_bytes(png(2, 1, 1, 3, [b"\x80"], [b"PLTE\1\2\3\4\5\6"]))
    print("palette.png u8[1, 2, 3] {4, 5, 6, 1, 2, 3}")
    Path("huge.png").write_bytes(png(100_000, 100_000, 8, 0, []))
    print("huge.png limit of 4 GiB")


def check():
    for name, array, _ in arrays():
        assert shown(np.load(name + ".npy")) == shown(array), name
        data = Path(name + ".safetensors").read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        entry = {"dtype": dtype_name(array).upper(), "shape": list(array.shape), "data_offsets": [0, array.nbytes]}
        assert json.loads(data[8:start]) == {"tensor": entry}, name
        assert data[start:] == array.astype(array.dtype.newbyteorder("<")).tobytes(), name
        assert array.ndim != 2 or np.array_equal(np.loadtxt(name + ".csv", delimiter=","), array), name
    for name, _, _ in images():
        # The signature and the header chunk, with its size, depth and colour type.
        assert Path(name + ".png").read_bytes()[:33] == Path(name).read_bytes()[:33], name
    print(len(list(arrays())), "arrays and", len(list(images())), "images agree")


{"write": write, "check": check}[sys.argv[1]]()

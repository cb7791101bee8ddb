"""Encoders for each scene format, written from its specification and sharing no code with the readers."""

import gzip
import io
import json
import pickle
import struct
import zipfile
from typing import NamedTuple

import numpy as np
import zstandard
from PIL import Image

C0 = 0.28209479177387814
PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "u4": "uint", "i4": "int32"}


def to_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def named(prefix, table):
    """The columns of a table as PLY properties: prefix0, prefix1 and so on."""
    return {f"{prefix}{index}": column for index, column in enumerate(table.T)}


def channel_major(sh):
    return sh.transpose(0, 2, 1).reshape(len(sh), 3 * sh.shape[1])


def drop_largest(quats):
    """The three smallest components, scaled to -1..1, and the index of the largest."""
    largest = abs(quats).argmax(axis=1)
    signed = quats * np.sign(quats[np.arange(len(quats)), largest])[:, None]
    return signed[np.arange(4) != largest[:, None]].reshape(-1, 3) * 2**0.5, largest


def pack_bits(*fields):
    """Words made of (values, number of bits) fields, with the highest field first."""
    word = 0
    for values, bits in fields:
        word = word << bits | np.rint(values).astype(np.uint32)
    return word


def ply_columns(splats):
    """The columns that the original 3DGS trainer writes, by name."""
    return {
        **dict(zip("xyz", splats.means.T, strict=True)),
        **dict.fromkeys(["nx", "ny", "nz"], np.zeros(len(splats), np.float32)),
        **named("f_dc_", splats.sh[:, 0]),
        **named("f_rest_", channel_major(splats.sh[:, 1:])),
        "opacity": np.log(splats.opacities / (1 - splats.opacities)),
        **named("scale_", np.log(splats.scales)),
        **named("rot_", splats.quats),
    }


def ply(columns, *, form="binary_little_endian", comments=(), newline="\n", before=None, after=None):
    """A PLY with these vertex columns. `before` and `after` map other elements' names to their columns."""
    lines, body = ["ply", f"format {form} 1.0", *(f"comment {comment}" for comment in comments)], []
    for name, table in {**(before or {}), "vertex": columns, **(after or {})}.items():
        order = ">" if form == "binary_big_endian" else "<"
        rows = np.rec.fromarrays(
            list(table.values()), [(k, order + v.dtype.str[1:]) for k, v in table.items()]
        )
        lines.append(f"element {name} {len(rows)}")
        lines += [f"property {PLY_TYPES[values.dtype.str[1:]]} {key}" for key, values in table.items()]
        if form == "ascii":
            body += [(" ".join(map(repr, row)) + newline).encode() for row in rows.tolist()]
        else:
            body.append(rows.tobytes())
    return newline.join([*lines, "end_header", ""]).encode() + b"".join(body)


def compressed_ply(splats, color_ranges=True, **options):
    """A compressed PLY in the splats' own order. The options are those of `ply`."""
    chunk, starts = {}, np.arange(0, len(splats), 256)

    def ranged(values, names):
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        for end, limits in ("min", low), ("max", high):
            chunk.update({f"{end}_{name}": column for name, column in zip(names, limits.T, strict=True)})
        own = np.arange(len(values)) // 256
        return (values - low[own]) / (high - low)[own]

    def word(fractions, widths):
        return pack_bits(*((f * (2**bits - 1), bits) for f, bits in zip(fractions.T, widths, strict=True)))

    kept, largest = drop_largest(splats.quats)
    colors = 0.5 + C0 * splats.sh[:, 0]
    vertex = {
        "packed_position": word(ranged(splats.means, "xyz"), [11, 10, 11]),
        "packed_rotation": word(np.c_[largest / 3, kept / 2 + 0.5], [2, 10, 10, 10]),
        "packed_scale": word(ranged(np.log(splats.scales), ["scale_x", "scale_y", "scale_z"]), [11, 10, 11]),
        "packed_color": word(
            np.c_[ranged(colors, "rgb") if color_ranges else colors, splats.opacities], [8] * 4
        ),
    }
    rest = named("f_rest_", to_bytes(np.floor((channel_major(splats.sh[:, 1:]) / 8 + 0.5) * 256)))
    return ply(vertex, before={"chunk": chunk}, after={"sh": rest} if rest else None, **options)


def rgba(splats):
    return to_bytes(255 * np.c_[0.5 + C0 * splats.sh[:, 0], splats.opacities])


def side_by_side(*tables):
    """The bytes of tables of any types, interleaved row by row."""
    return np.hstack([np.ascontiguousarray(table).view(np.uint8) for table in tables]).tobytes()


def splat(splats):
    return side_by_side(splats.means, splats.scales, rgba(splats), to_bytes(splats.quats * 128 + 128))


def spz_arrays(splats, version):
    """The uncompressed arrays of an SPZ."""
    count, xyzw = len(splats), np.roll(splats.quats, -1, axis=1)
    fixed = np.rint(splats.means * 4096).astype("<i4").view(np.uint8).reshape(count, 3, 4)[..., :3]
    if version < 3:
        quats = to_bytes((xyzw[:, :3] * np.sign(xyzw[:, 3:]) + 1) * 127.5)
    else:
        kept, largest = drop_largest(xyzw)
        quats = pack_bits(
            (largest, 2), *((abs(part) * 511 + np.where(part < 0, 512, 0), 10) for part in kept.T)
        )
    arrays = [
        splats.means.astype("<f2") if version == 1 else fixed,
        to_bytes(splats.opacities * 255),
        to_bytes((splats.sh[:, 0] * 0.15 + 0.5) * 255),
        to_bytes((np.log(splats.scales) + 10) * 16),
        quats,
        to_bytes(splats.sh[:, 1:] * 128 + 128),
    ]
    return [array.tobytes() for array in arrays if array.size]


def spz(splats, version=3, *, antialiased=False, extensions=b"", count=None, arrays=None, sized=True):
    """An SPZ file. `count` and `arrays` replace the true ones, to make a damaged file.

    Without `sized`, the Zstandard frames do not state their size, as when a writer streams them.
    """
    arrays = arrays or spz_arrays(splats, version)
    flags = (1 if antialiased else 0) | (2 if extensions else 0)
    streams = len(arrays) if version == 4 else 0
    header = b"NGSP" + struct.pack(
        "<II4B", version, count or len(splats), splats.sh_degree, 12, flags, streams
    )
    if version != 4:
        return gzip.compress(header + b"".join(arrays) + extensions, 1, mtime=0)
    packed = [zstandard.ZstdCompressor(write_content_size=sized).compress(array) for array in arrays]
    sizes = [len(array) * (count or len(splats)) // len(splats) for array in spz_arrays(splats, 4)]
    table = b"".join(struct.pack("<QQ", len(data), size) for data, size in zip(packed, sizes, strict=True))
    return header + struct.pack("<I12x", 32 + len(extensions)) + extensions + table + b"".join(packed)


def spark_tree(splats, child_counts, opacities=None):
    """An SPZ whose splats are the nodes of one of Spark's trees. `opacities` may exceed 1."""
    opacities = splats.opacities if opacities is None else opacities
    merged = 1 + (np.sqrt(1 + np.e * np.log(np.maximum(opacities, 1))) - 1) / 4
    arrays = spz_arrays(splats, 3)
    arrays[1] = to_bytes(np.where(opacities > 1, merged, opacities) * 255 / 2).tobytes()
    counts = np.array(child_counts, "<u2")
    starts = (1 + counts.cumsum() - counts).astype("<u4")
    header = b"NGSP" + struct.pack("<II4B", 3, len(splats), splats.sh_degree, 12, 0x80, 0)
    return gzip.compress(b"".join([header, *arrays, counts.tobytes(), starts.tobytes()]), 1, mtime=0)


def ksplat(sections, level):
    """A .ksplat. Each section has buckets of 16 splats, then two partial ones. SH bytes span -1..1."""
    total = sum(map(len, sections))
    fields = 0, 1, len(sections), len(sections), total, total, level, -1, 1
    headers, bodies = [struct.pack("<BB2x4IH14x2f", *fields).ljust(4096, b"\0")], []
    for part in sections:
        full = (len(part) - 2) // 16
        lengths = [16] * full + [1, len(part) - 16 * full - 1] if level else []
        bands = [channel_major(part.sh[:, n * n : (n + 1) ** 2]) for n in range(1, part.sh_degree + 1)]
        rest = np.hstack([np.zeros((len(part), 0), np.float32), *bands])
        shape, means, buckets = np.c_[part.scales, part.quats], part.means, b""
        if level:
            centres = part.means[np.cumsum(lengths) - 1]
            means = np.rint((means - centres.repeat(lengths, axis=0)) * 32767 / 8 + 32767).astype("<u2")
            shape, buckets = shape.astype("<f2"), np.array(lengths[-2:], "<u4").tobytes() + centres.tobytes()
            rest = rest.astype("<f2") if level == 1 else to_bytes((rest + 1) * 127.5)
        layout = (16, len(lengths), 16.0, 12, 32767, full, 2) if level else (0,) * 7
        header = struct.pack("<4IfH2xI4x2IH", len(part), len(part), *layout, part.sh_degree)
        headers.append(header.ljust(1024, b"\0"))
        bodies.append(buckets + side_by_side(means, shape, rgba(part), rest))
    return b"".join(headers + bodies)


def image(pixels, width=None, kind="WEBP"):
    """A lossless image of (N, 3) or (N, 4) pixels."""
    width = width or int(len(pixels) ** 0.5) + 1
    rows = np.pad(pixels, ((0, -len(pixels) % width), (0, 0))).reshape(-1, width, pixels.shape[1])
    file = io.BytesIO()
    Image.fromarray(rows.astype(np.uint8)).save(file, kind, lossless=True, exact=True, method=1, quality=25)
    return file.getvalue()


def sog(splats, version=2, *, quats_in_alpha=False, opacities=None, **extra):
    """The files of a SOG folder, by name. `opacities` replaces the scene's own, and may exceed 1."""
    opacities = splats.opacities if opacities is None else opacities

    def quantised(values):
        low, high = values.min(axis=0), values.max(axis=0)
        if version == 1:
            return {"mins": low.tolist(), "maxs": high.tolist()}, to_bytes(
                (values - low) / (high - low) * 255
            )
        book = np.linspace(low.min(), high.max(), 256)
        return {"codebook": book.tolist()}, to_bytes((values - book[0]) / (book[1] - book[0]))

    logs = np.sign(splats.means) * np.log1p(abs(splats.means))
    low, high = logs.min(axis=0), logs.max(axis=0)
    words = np.rint((logs - low) / (high - low) * 65535).astype(int)
    meta = {"means": {"mins": low.tolist(), "maxs": high.tolist(), "shape": [len(splats), 3]}}
    meta["scales"], scales = quantised(np.log(splats.scales))
    if version == 1:
        meta["sh0"], sh0 = quantised(np.c_[splats.sh[:, 0], -np.log(1 / opacities - 1)])
    else:
        meta["sh0"], dc = quantised(splats.sh[:, 0])
        sh0 = np.c_[dc, to_bytes(opacities * 255 if version == 2 else opacities**0.5 * 204)]
        meta |= {"version": version, "count": len(splats)}
    kept, largest = drop_largest(splats.quats)
    quats = np.c_[to_bytes((kept / 2 + 0.5) * 255), 252 + largest]
    if version == 3:
        w, axis = np.split(splats.quats * np.sign(splats.quats[:, :1]), [1], axis=1)
        quats = to_bytes(axis / np.linalg.norm(axis, axis=1)[:, None] * np.arccos(w) * 2 / np.pi * 127 + 128)
    pictures = {"means": [words & 255, words >> 8], "scales": [scales], "sh0": [sh0], "quats": [quats]}
    if quats_in_alpha:
        pictures = {"means": [np.c_[words & 255, quats[:, 0]], np.c_[words >> 8, quats[:, 1]]], "sh0": [sh0]}
        pictures["scales"] = [np.c_[scales, quats[:, 2]]]
    encoded = {entry: [image(pixels) for pixels in images] for entry, images in pictures.items()}
    if splats.sh_degree:
        meta["shN"], rest = quantised(splats.sh[:, 1:].ravel())
        palette, labels = np.unique(rest.view(f"V{len(rest) // len(splats)}"), return_inverse=True)
        palette_image = image(palette.view(np.uint8).reshape(-1, 3), 64 * (splats.sh.shape[1] - 1))
        encoded["shN"] = [palette_image, image(np.c_[labels & 255, labels >> 8 & 255, labels >> 16])]
        meta["shN"] |= {"bands": splats.sh_degree} if version > 1 else {}
    files = {}
    for entry, images in encoded.items():
        names = meta.setdefault(entry, {})["files"] = [f"{entry}_{n}.webp" for n in range(len(images))]
        files |= dict(zip(names, images, strict=True))
    return files | {"meta.json": json.dumps(meta | extra).encode()}


def zipped(files, prefix="", compression=zipfile.ZIP_DEFLATED):
    """A ZIP of files that are given by name."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(prefix + name), data, compression)
    return file.getvalue()


class Gltf:
    """A document with one mesh for each scene given, and one node for each mesh."""

    KHR = "KHR_gaussian_splatting"

    def __init__(self, *scenes):
        self.binary = b""
        self.json = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
        self.json["meshes"] = [{"primitives": [self.primitive(splats)]} for splats in scenes]
        self.json["nodes"] = [{"mesh": index} for index in range(len(scenes))]
        self.json["scenes"] = [{"nodes": list(range(len(scenes)))}]

    @property
    def first(self):
        return self.json["meshes"][0]["primitives"][0]

    def view(self, data, **extra):
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)}
        self.json["bufferViews"].append(view | extra)
        self.binary += data + bytes(-len(data) % 4)
        return len(self.json["bufferViews"]) - 1

    def accessor(self, values, **extra):
        code = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}[values.dtype.str[1:]]
        kind = f"VEC{values.shape[1]}" if values.ndim == 2 else "SCALAR"
        accessor = {"bufferView": self.view(values.tobytes()), "componentType": code, "type": kind}
        self.json["accessors"].append(accessor | {"count": len(values)} | extra)
        return len(self.json["accessors"]) - 1

    def primitive(self, splats):
        arrays = {
            "ROTATION": np.roll(splats.quats, -1, 1),
            "SCALE": splats.scales,
            "OPACITY": splats.opacities,
        }
        for band in range(splats.sh_degree + 1):
            arrays |= {f"SH_DEGREE_{band}_COEF_{n}": splats.sh[:, band**2 + n] for n in range(2 * band + 1)}
        attributes = {"POSITION": self.accessor(splats.means)}
        attributes |= {f"{self.KHR}:{name}": self.accessor(values) for name, values in arrays.items()}
        options = {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}
        return {"mode": 0, "attributes": attributes, "extensions": {self.KHR: options}}

    def text(self, **buffer):
        return json.dumps(self.json | {"buffers": [{"byteLength": len(self.binary), **buffer}]}).encode()

    def glb(self):
        text = self.text()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def params(splats):
    """A gsplat trainer's raw parameters."""
    raw = {"scales": np.log(splats.scales), "opacities": np.log(splats.opacities / (1 - splats.opacities))}
    return {
        "means": splats.means,
        "quats": splats.quats,
        **raw,
        "sh0": splats.sh[:, :1],
        "shN": splats.sh[:, 1:],
    }


class View(NamedTuple):
    """A tensor that looks into a flat storage."""

    storage: np.ndarray
    offset: int
    shape: tuple
    strides: tuple


def checkpoint(content):
    """The files in torch.save's archive. Arrays become tensors, and bytes are taken as pickle opcodes."""
    files = {}

    def tensor(view):
        kind = {"f2": "Half", "f4": "Float", "f8": "Double", "i8": "Long"}[view.storage.dtype.str[1:]]
        key = str(len(files))
        files["byteorder"] = b"big" if view.storage.dtype.byteorder == ">" else b"little"
        files[f"data/{key}"] = view.storage.tobytes()
        storage = dump(("storage", f"ctorch\n{kind}Storage\n".encode(), key, "cuda:0", view.storage.size))
        arguments = storage + b"Q", *view[1:], False, b"ccollections\nOrderedDict\n)R"
        return b"ctorch._utils\n_rebuild_tensor_v2\n" + dump(arguments) + b"R"

    def dump(value):
        match value:
            case bytes():
                return value
            case np.ndarray():
                strides = tuple(step // value.itemsize for step in np.ascontiguousarray(value).strides)
                return tensor(View(value.ravel(), 0, value.shape, strides))
            case View():
                return tensor(value)
            case tuple():
                return b"(" + b"".join(map(dump, value)) + b"t"
            case dict():
                return b"}(" + b"".join(dump(key) + dump(item) for key, item in value.items()) + b"u"
        return pickle.dumps(value, 2)[2:-1]

    return {"data.pkl": b"\x80\2" + dump(content) + b"."} | files

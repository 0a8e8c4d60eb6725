"""Small files with chosen metadata."""

import io
import struct
import zlib

from PIL import Image

from huesift.inventory import Inventory, take_inventory

PICTURE = Image.merge("RGB", [Image.linear_gradient("L").rotate(turn) for turn in (0, 90, 45)]).resize(
    (64, 64)
)
OTHER = PICTURE.rotate(90)
PLACE = {1: "N", 2: (10.0, 20.0, 30.0), 3: "E", 4: (40.0, 50.0, 6.0)}
VIDEO = b"\0\0\0\x18ftypmp42" + bytes(range(200))


def saved(format="JPEG", picture=PICTURE, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def lost(copy, keeper=None):
    """What would be lost with `copy`."""
    return take_inventory(copy).beyond(Inventory() if keeper is None else take_inventory(keeper))


def exif(main=(), shot=(), gps=(), order="<"):
    block = Image.Exif()
    block.endian = order
    block.update(main)
    for pointer, tags in ((34665, shot), (34853, gps)):
        if tags:
            block.get_ifd(pointer).update(tags)
    return block.tobytes()


def xmp(attributes="", elements=""):
    spaces = {
        "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
        "dc": "http://purl.org/dc/elements/1.1/",
        "xmp": "http://ns.adobe.com/xap/1.0/",
        "mm": "http://ns.adobe.com/xap/1.0/mm/",
        "event": "http://ns.adobe.com/xap/1.0/sType/ResourceEvent#",
        "exif": "http://ns.adobe.com/exif/1.0/",
        "photoshop": "http://ns.adobe.com/photoshop/1.0/",
        "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
        "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
        "new": "http://example.org/new/",
    }
    declared = " ".join(f'xmlns:{prefix}="{space}"' for prefix, space in spaces.items())
    description = f'<rdf:Description rdf:about="" {attributes}>{elements}</rdf:Description>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {declared}>{description}</rdf:RDF></x:xmpmeta>'.encode()


def keywords(*words):
    items = "".join(f"<rdf:li>{word}</rdf:li>" for word in words)
    return xmp(elements=f"<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>")


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


def jpeg(*segments):
    plain = saved()
    return plain[:2] + b"".join(segments) + plain[2:]


def resource(kind, body):
    return segment(0xED, b"Photoshop 3.0\x008BIM" + struct.pack(">HHI", kind, 0, len(body)) + body)


def iptc(*fields):
    return resource(1028, b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(text)) + text for n, text in fields))


def png(*chunks):
    """A PNG with further chunks, as (name, body), after its pixels."""
    plain = saved("PNG")
    added = (struct.pack(">I", len(b)) + n + b + struct.pack(">I", zlib.crc32(n + b)) for n, b in chunks)
    return plain[:-12] + b"".join(added) + plain[-12:]


def webp(name, body):
    chunks = saved("WEBP")[8:] + name + struct.pack("<I", len(body)) + body
    return b"RIFF" + struct.pack("<I", len(chunks)) + chunks


def animation(format, **options):
    return saved(format, save_all=True, append_images=[OTHER], duration=100, **options)


def tiff(*pictures, **options):
    """A TIFF by tifffile, of (samples, options) for each directory."""
    import tifffile

    file = io.BytesIO()
    with tifffile.TiffWriter(file, **options) as writer:
        for samples, each in pictures:
            writer.write(samples, **each)
    return file.getvalue()

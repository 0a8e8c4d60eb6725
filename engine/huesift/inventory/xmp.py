"""XMP properties by value, however the RDF is laid out, and under EXIF's keys where they repeat EXIF."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from huesift.inventory import exif_tags, fields
from huesift.inventory.holdings import CAMERA, DAMAGED, GAIN_MAP, GPS, OTHER_XMP, Inventory, digest

#: Text, the items of an array after its kind, or the sorted fields of a structure after "struct".
Node = str | tuple[str, tuple[tuple[str, "Node"], ...]]

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_ARRAYS = {_RDF + kind: kind for kind in ("Bag", "Seq", "Alt")}
_SYNTAX = frozenset({_RDF + "about", _RDF + "parseType", _RDF + "datatype", _LANGUAGE, "about"})
_PREFIXES = {
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://ns.adobe.com/xap/1.0/": "xmp",
    "http://ns.adobe.com/xap/1.0/mm/": "xmpMM",
    "http://ns.adobe.com/xmp/note/": "xmpNote",
    "http://ns.adobe.com/tiff/1.0/": "tiff",
    "http://ns.adobe.com/exif/1.0/": "exif",
    "http://cipa.jp/exif/1.0/": "exif",
    "http://ns.adobe.com/exif/1.0/aux/": "aux",
    "http://ns.adobe.com/photoshop/1.0/": "photoshop",
    "http://ns.adobe.com/camera-raw-settings/1.0/": "crs",
    "http://ns.adobe.com/lightroom/1.0/": "lr",
    "http://ns.adobe.com/hdr-gain-map/1.0/": "hdrgm",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "iptc",
    "http://www.metadataworkinggroup.com/schemas/regions/": "regions",
    "http://ns.microsoft.com/photo/1.2/": "regions",
    "http://ns.microsoft.com/photo/1.0/": "microsoft",
    "http://ns.microsoft.com/photo/1.0": "microsoft",
    "http://darktable.sf.net/": "darktable",
    "http://www.gimp.org/xmp/": "GIMP",
    "http://ns.google.com/photos/1.0/panorama/": "GPano",
}
#: Sizes, thumbnails, the saving program and time, and the identifiers and digests that toolkits make up.
_NOTHING = re.compile(
    r"""xmp:(CreatorTool|ModifyDate|MetadataDate|Thumbnails) | dc:format | xmpNote:HasExtendedXMP
    |xmpMM:(DocumentID|InstanceID|OriginalDocumentID) | (tiff|exif):NativeDigest
    |photoshop:(ColorMode|ICCProfile|LegacyIPTCDigest|EmbeddedXMPDigest)
    |GIMP:(API|Platform|TimeStamp|Version)""",
    re.VERBOSE,
)
#: The fields of a step in the history, or of a reference to a source, that tell only of saving.
_SAVING = frozenset({
    "action", "instanceID", "documentID", "originalDocumentID", "when", "softwareAgent", "changed",
})  # fmt: skip
_CONVERSION = re.compile(r"((converted )?from \w+/[\w.+-]+ to \w+/[\w.+-]+)?(, )?(saved to new location)?")
#: Properties that IPTC or EXIF also have: their field, and their name if it is not that of the field.
_TEXTS = {
    "dc:subject": (fields.KEYWORDS, "XMP keywords"),
    "microsoft:LastKeywordXMP": (fields.KEYWORDS, "XMP keywords"),
    "microsoft:LastKeywordIPTC": (fields.KEYWORDS, "XMP keywords"),
    "lr:hierarchicalSubject": (fields.KEYWORDS, "XMP keywords"),
    "dc:description": (fields.CAPTION, ""),
    "dc:title": (fields.TITLE, ""),
    "dc:creator": (fields.AUTHOR, ""),
    "dc:rights": (fields.COPYRIGHT, ""),
    "tiff:ImageDescription": (fields.CAPTION, ""),
    "tiff:Artist": (fields.AUTHOR, ""),
    "tiff:Copyright": (fields.COPYRIGHT, ""),
    "exif:UserComment": (fields.COMMENT, ""),
    "photoshop:City": ("city", fields.PLACE),
    "photoshop:State": ("state", fields.PLACE),
    "photoshop:Country": ("country", fields.PLACE),
    "iptc:Location": ("location", fields.PLACE),
    "photoshop:Headline": ("headline", fields.TITLE),
    "photoshop:Credit": ("credit", fields.AUTHOR),
}
_MOMENTS = {
    "exif:DateTimeOriginal": fields.TAKEN,
    "photoshop:DateCreated": fields.TAKEN,
    "exif:DateTimeDigitized": fields.DIGITISED,
    "xmp:CreateDate": fields.DIGITISED,
}
#: Names, by property or by prefix.
_NAMES = {
    "xmp:Label": "a colour label",
    "microsoft:Rating": fields.RATING,
    "regions": "tagged regions",
    "crs": "edit settings",
    "darktable": "edit settings",
    "xmpMM": "an edit history",
    "hdrgm": GAIN_MAP,
    "GPano": "panorama settings",
    "aux": CAMERA,
    "exif": CAMERA,
}
#: The EXIF tags whose text may look like a number, and those that hold one byte.
_TEXT_TAGS = frozenset({271, 272, 42016, 42032, 42033, 42035, 42036, 42037})
_BYTE_TAGS = frozenset({41728, 41729})
_FLASH_BITS = {"Fired": 0, "Return": 1, "Mode": 3, "Function": 5, "RedEyeMode": 6}
_NUMBER = re.compile(r"([+-]?\d{1,18}(?:\.\d{1,18})?)(?:/(\d{1,18}))?")
_COORDINATE = re.compile(r"(\d{1,3}),(\d{1,2}(?:\.\d+)?)(?:,(\d{1,2}(?:\.\d+)?))?([NSEW])")
_WRAPPER = re.compile(rb"<\?xpacket[^<>]*\?>|<\?xml[^<>]*\?>")
#: A larger packet is compared as bytes. Those with a depth map or a long history are a few megabytes.
_MAX_BYTES = 16 << 20
_MAX_DEPTH = 40
#: Starts the keys that note which texts each property has.
_PROPERTY = "property"
#: What lets a small packet grow when it is parsed: entities, which need a document type, and a very long
#: namespace, which is repeated in every name. XMP has neither. Zero bytes could hide them, as UTF-16.
_LONG_NAMESPACE = re.compile(rb"""xmlns(?:[^=<>]{200}|[^=<>]*+=\s*+(?:"[^"]{200}|'[^']{200}))""")


def read_xmp(found: Inventory, packet: bytes) -> None:
    """Read one packet. One that is not plain RDF is held as bytes."""
    packet, _, last = packet.partition(b"<?xpacket end")
    found.hold_bytes(DAMAGED, "xmp", last.partition(b"?>")[2])
    packet = _WRAPPER.sub(b"", packet).strip(b"\0 \t\r\n")
    if not packet:
        return
    try:
        if (
            len(packet) > _MAX_BYTES
            or b"<!DOCTYPE" in packet
            or b"\0" in packet
            or _LONG_NAMESPACE.search(packet)
        ):
            raise ValueError
        found.step(packet.count(b"<") + packet.count(b"="))
        properties = list(_properties(ElementTree.fromstring(packet.decode())))
    except (ValueError, ElementTree.ParseError):
        found.hold(DAMAGED, "xmp", digest(packet))
        return
    groups: dict[str, dict[int, exif_tags.Value]] = {}
    for name, node in properties:
        space, _, local = name[1:].partition("}")
        for text in _leaves(node):
            found.show((_PROPERTY, local, text), True)
        prefix = _PREFIXES.get(space, space)
        _hold_property(found, prefix, f"{prefix}:{local}", node, groups)
    for group, values in groups.items():
        values.pop(306, None)  # tiff:DateTime repeats the time of saving
        exif_tags.hold_tags(found, group, values)


def has_property(found: Inventory, name: str, text: str) -> bool:
    """Whether the packets read so far have this text in the property of this name, such as "dc:title"."""
    return found.knows((_PROPERTY, name.partition(":")[2], text))


def _leaves(node: Node) -> list[str]:
    return [node] if isinstance(node, str) else [text for _, part in node[1] for text in _leaves(part)]


def _properties(root: ElementTree.Element) -> Iterator[tuple[str, Node]]:
    for rdf in [root] if root.tag == _RDF + "RDF" else root:
        if rdf.tag != _RDF + "RDF":
            raise ValueError
        for description in rdf:
            yield from _fields(description, 0)
    if (root.text or "").strip():
        raise ValueError


def _fields(element: ElementTree.Element, depth: int) -> list[tuple[str, Node]]:
    found: list[tuple[str, Node]] = [
        (name, text.strip()) for name, text in element.attrib.items() if name not in _SYNTAX
    ]
    found += [(child.tag, _node(child, depth + 1)) for child in element]
    if text := "".join([element.text or "", *(child.tail or "" for child in element)]).strip():
        found.append((_RDF + "value", text))
    return [(name, node) for name, node in found if node]


def _node(element: ElementTree.Element, depth: int) -> Node:
    """The value of a property: "" if it is empty."""
    if depth > _MAX_DEPTH:
        raise ValueError
    if element.tag in _ARRAYS:
        items = [(item.get(_LANGUAGE, ""), node) for item in element if (node := _node(item, depth + 1))]
        return (_ARRAYS[element.tag], tuple(items)) if items else ""
    parts = _fields(element, depth)
    if len(parts) == 1 and parts[0][0].startswith(_RDF):
        return parts[0][1]
    return ("struct", tuple(sorted(parts, key=lambda part: part[0]))) if parts else ""


def _items(node: Node) -> list[Node]:
    return [node] if isinstance(node, str) or node[0] == "struct" else [item for _, item in node[1]]


def _hold_property(
    found: Inventory, prefix: str, name: str, node: Node, groups: dict[str, dict[int, exif_tags.Value]]
) -> None:
    items = _items(node)
    texts = [item for item in items if isinstance(item, str)]
    if _NOTHING.fullmatch(name) or (prefix == "xmpMM" and all(map(_tells_only_of_saving, items))):
        return
    if name in _TEXTS and len(texts) == len(items):
        for text in texts:
            fields.hold_text(found, _TEXTS[name][0], text, _TEXTS[name][1])
    elif name in _MOMENTS and isinstance(node, str):
        fields.hold_moment(found, _MOMENTS[name], node)
    elif name == "xmp:Rating" and (stars := _numbers(texts)):
        fields.hold_rating(found, stars[0])
    elif not (prefix in ("tiff", "exif", "aux") and _as_exif(name, node, texts, groups)):
        label = _NAMES.get(name) or _NAMES.get(prefix, OTHER_XMP)
        for value in items if isinstance(node, tuple) and node[0] == "Bag" else [node]:
            found.hold(GPS if name.startswith("exif:GPS") else label, name, digest(ascii(value).encode()))


def _tells_only_of_saving(step: Node) -> bool:
    return isinstance(step, tuple) and all(
        name.partition("}")[2] in _SAVING or (isinstance(value, str) and _CONVERSION.fullmatch(value))
        for name, value in step[1]
    )


def _numbers(texts: list[str]) -> tuple[float, ...]:
    """The numbers or fractions in `texts`, or none if anything else is there."""
    matches = [_NUMBER.fullmatch(word) for text in texts for word in text.split()]
    numbers = [float(m[1]) / int(m[2] or 1) if int(m[2] or 1) else 0.0 for m in matches if m]
    return tuple(numbers) if len(numbers) == len(matches) else ()


def _as_exif(name: str, node: Node, texts: list[str], groups: dict[str, dict[int, exif_tags.Value]]) -> bool:
    """Put a property into `groups` as the EXIF tag that it repeats, if there is one and it is not there."""
    group, tag = exif_tags.tags_by_name().get(name, ("", 0))
    if not group or tag in groups.setdefault(group, {}):
        return False
    values, numbers = groups[group], _numbers(texts)
    if name == "exif:Flash" and isinstance(node, tuple):
        bits = {"True": 1, "False": 0, "0": 0, "1": 1, "2": 2, "3": 3}
        parts = [(_FLASH_BITS.get(part.partition("}")[2]), bits.get(str(text))) for part, text in node[1]]
        values[tag] = (sum((value or 0) << (shift or 0) for shift, value in parts),)
    elif len(texts) != len(_items(node)):
        return False
    elif group == GPS and tag in exif_tags.COORDINATES:
        if not (match := _COORDINATE.fullmatch(texts[0])):
            return False
        values[tag - 1], values[tag] = match[4].encode(), tuple(float(n or 0) for n in match.groups()[:3])
    elif numbers and tag in _BYTE_TAGS:
        values[tag] = bytes([int(numbers[0]) % 256])
    else:
        values[tag] = numbers if numbers and tag not in _TEXT_TAGS else " ".join(texts).encode()
    return True

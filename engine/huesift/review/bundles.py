"""Folders that are one document, program or saved web page. These find their pictures by name, so none may leave."""

import os
import re

#: The endings of folders that macOS shows as one file, or that an editor keeps as one project.
_BUNDLES = (
    "app appex bundle framework plugin kext prefpane saver xcassets imageset appiconset iconset docset "
    "rtfd pages key numbers textbundle scriv epub graffle band logicx fcpbundle imovielibrary "
    "cocatalog lrlibrary sketch pxd appdir"
)
_BUNDLE_ENDS = tuple(f".{ending}" for ending in _BUNDLES.split())
#: The files at the top of an unpacked Office file, EPUB, OpenDocument or Android package.
_MANIFESTS = ("[Content_Types].xml", "META-INF/container.xml", "META-INF/manifest.xml", "AndroidManifest.xml")
#: What browsers and editors add to a page's name, in each language, for the folder of its pictures.
_PAGE_FOLDER = re.compile(
    r"(.+)[._ -](?:files?|dateien|fichiers|bestanden|archivos|filer|tiedostot|pliki|soubory|elemei|ficheiros"
    r"|arquivos|dosyalar|datoteke|fitxers|failid|fails|bylos|fajlovi|fitxategiak|fld|assets|resources)",
    re.IGNORECASE | re.DOTALL,
)
_PAGES = (".html", ".htm", ".xhtml", ".shtml", ".HTML", ".HTM", ".md", ".tex")


class Bundles:
    """Looks at each folder once, however many files are asked about."""

    def __init__(self) -> None:
        self._names: dict[str, str | None] = {}

    def around(self, path: str) -> str | None:
        """The name of the page or bundle that `path` is a part of, if any."""
        folder = os.path.dirname(path)
        if folder not in self._names:
            self._names[folder] = None if folder == path else _name_of(folder) or self.around(folder)
        return self._names[folder]


def _name_of(folder: str) -> str | None:
    parent, name = os.path.split(folder)
    if name.lower().endswith(_BUNDLE_ENDS) or any(os.path.isfile(f"{folder}/{one}") for one in _MANIFESTS):
        return name
    pages = [match[1] + ending for ending in _PAGES] if (match := _PAGE_FOLDER.fullmatch(name)) else []
    return next((page for page in pages if os.path.isfile(os.path.join(parent, page))), None)

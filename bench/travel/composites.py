"""Collages, screenshots and branded photos, drawn with Pillow.

Each drawing takes its photos from `photos`, its subjects first. One seed always gives one template.
"""

import itertools
from collections.abc import Callable, Iterator
from random import Random

from PIL import Image, ImageDraw, ImageFont, ImageOps

from bench.edits import FONTS

Photos = Iterator[Image.Image]

#: Width and height in pixels, and pixels to a point.
_PHONES = ((1170, 2532, 3.0), (1080, 2400, 2.625), (750, 1334, 2.0), (1290, 2796, 3.0), (720, 1600, 2.0))
_DESKTOPS = ((1920, 1080, 1.0), (1366, 768, 1.0), (2560, 1440, 1.5), (2880, 1800, 2.0), (1440, 900, 1.0))
_ACCENTS = ("#1877f2", "#25a35a", "#e1306c", "#ff8c00", "#7b4bd6")
_WORDS = (
    "the a we you this that today weekend photo look new great trip home free delivery order price thanks see soon"
    " love best day found again what really morning size stock share reply friends market city"
)
_MENU = ("Home", "Explore", "Messages", "Saved", "Groups", "Orders", "Events", "Profile", "Settings")


def _font(size: float, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONTS / f"DejaVuSans{'-Bold' if bold else ''}.ttf", max(4, size))


def collage(photos: Photos, rng: Random, *, gutters: bool) -> Image.Image:
    """Four photos, each cropped to fill its pane: a grid, two uneven rows, or one above three."""
    width, height = rng.choice(((1080, 1080), (1200, 900), (1080, 1350), (800, 800), (1600, 1067)))
    gap = rng.randint(3, 14) if gutters else 0
    top, bottom, y = rng.uniform(0.4, 0.6), rng.uniform(0.4, 0.6), rng.uniform(0.42, 0.58)
    grid = ((0, 0.5, (0, 0.5, 1)), (0.5, 1, (0, 0.5, 1)))
    uneven = ((0, y, (0, top, 1)), (y, 1, (0, bottom, 1)))
    rows = rng.choice((grid, grid, uneven, ((0, 0.65, (0, 1)), (0.65, 1, (0, 1 / 3, 2 / 3, 1)))))
    image = Image.new("RGB", (width + 2 * gap, height + 2 * gap), rng.choice(("white", "black", "#f3e9dc")))
    for upper, lower, cuts in rows:
        for left, right in itertools.pairwise(cuts):
            x0, y0, x1, y1 = (round(v) for v in (left * width, upper * height, right * width, lower * height))
            pane = ImageOps.fit(next(photos), (x1 - x0 - 2 * gap, y1 - y0 - 2 * gap))
            image.paste(pane, (x0 + 2 * gap, y0 + 2 * gap))
    return image


class _Screen:
    """A screen being drawn. Lengths are in points."""

    def __init__(self, rng: Random, *, phone: bool, dark: bool) -> None:
        width, height, self.scale = rng.choice(_PHONES if phone else _DESKTOPS)
        self.rng, self.width, self.height = rng, width / self.scale, height / self.scale
        self.paper = rng.choice(
            ("#000000", "#18191a", "#15202b") if dark else ("#ffffff", "#f0f2f5", "#efe7de")
        )
        self.ink, self.panel = ("#e7e9ea", "#303338") if dark else ("#14171a", "#dfe3e8")
        self.accent, self.radius = rng.choice(_ACCENTS), rng.choice((0, 8, 16))
        self.image = Image.new("RGB", (width, height), self.paper)
        self.pen = ImageDraw.Draw(self.image)

    def box(self, x: float, y: float, width: float, height: float, fill: str, radius: float = 0) -> None:
        corners = [round(v * self.scale) for v in (x, y, x + width, y + height)]
        self.pen.rounded_rectangle(corners, int(radius * self.scale), fill)

    def text(self, x: float, y: float, words: str, size: float = 14, *, bold: bool = False) -> None:
        self.pen.text((x * self.scale, y * self.scale), words, self.ink, _font(size * self.scale, bold=bold))

    def prose(self, x: float, y: float, width: float, lines: int = 1) -> float:
        """Write lines of random words, and return where they end."""
        for line in range(lines):
            words = " ".join(self.rng.choices(_WORDS.split(), k=30))
            self.text(x, y + 20 * line, words[: int(width / 8 * self.rng.uniform(0.6, 1))])
        return y + 20 * lines + 8

    def person(self, x: float, y: float) -> float:
        self.box(x, y, 34, 34, self.rng.choice(_ACCENTS), 16)
        self.text(x + 44, y, "_".join(self.rng.choices(_WORDS.split(), k=2)), bold=True)
        self.text(x + 44, y + 18, f"{self.rng.randint(2, 23)} hours ago", 11)
        return y + 44

    def photo(self, photo: Image.Image, x: float, y: float, width: float, tallest: float) -> float:
        """Show the photo at this width, cropped if it is too tall, and return where it ends."""
        height = min(tallest, width * photo.height / photo.width)
        pane = ImageOps.fit(photo, (round(width * self.scale), round(height * self.scale)))
        mask = Image.new("L", pane.size)
        ImageDraw.Draw(mask).rounded_rectangle((0, 0, *pane.size), int(self.radius * self.scale), 255)
        self.image.paste(pane, (round(x * self.scale), round(y * self.scale)), mask)
        return y + height + 10

    def phone_bars(self) -> None:
        self.box(0, 0, self.width, 84, self.rng.choice((self.paper, self.panel, self.accent)))
        self.text(24, 12, f"{self.rng.randint(1, 12)}:{self.rng.randint(10, 59)}", bold=True)
        self.text(self.width - 110, 12, f"▂▄▆ 5G {self.rng.randint(10, 99)}%", 12)
        self.text(16, 48, f"←  {self.rng.choice(_MENU)}", 20, bold=True)
        self.box(0, self.height - 60, self.width, 60, self.panel)
        for at, icon in enumerate("⌂☆⊕♡☰"):
            self.text((at + 0.35) * self.width / 5, self.height - 50, icon, 26)

    def desktop_bars(self) -> None:
        self.box(0, 0, self.width, 76, self.panel)
        for tab in range(self.rng.randint(2, 6)):
            self.prose(20 + 200 * tab, 10, 170)
        self.box(110, 40, self.width - 220, 28, self.paper, 13)
        self.text(16, 44, "←  →  ↻          https://www.example.com/" + self.rng.choice(_MENU).lower(), 15)
        for at, entry in enumerate(_MENU):
            self.box(24, 110 + 48 * at, 24, 24, self.accent, 6)
            self.text(60, 112 + 48 * at, entry, 16)
        for at in range(self.rng.randint(3, 9)):
            self.person(self.width - 230, 110 + 56 * at)
        self.box(0, self.height - 40, self.width, 40, self.panel)
        for at in range(9):
            self.box(self.width / 2 - 180 + 40 * at, self.height - 33, 26, 26, self.rng.choice(_ACCENTS), 6)


def _feed(screen: _Screen, photos: Photos, x: float, width: float) -> None:
    """One whole post, and as much of the next as fits."""
    y, margin = 96 + screen.rng.uniform(0, 40), screen.rng.choice((0, 12))
    for _ in range(2):
        y = screen.prose(x + 12, screen.person(x + 12, y), width - 24, screen.rng.randint(0, 3))
        y = screen.photo(
            next(photos), x + margin, y, width - 2 * margin, min(1.25 * width, 0.55 * screen.height)
        )
        screen.text(x + 12, y, f"♡ {screen.rng.randint(2, 999)}     ✉ Comment     ➦ Share", 16)
        y = screen.prose(x + 12, y + 30, width - 24, 2) + 12


def _chat(screen: _Screen, photos: Photos, x: float, width: float) -> None:
    y, before = 100.0, screen.rng.randint(1, 3)
    for message in range(16):
        mine, lines = screen.rng.random() < 0.5, screen.rng.randint(1, 2)
        wide = min(400, width * screen.rng.uniform(0.58, 0.75))
        left = x + width - wide - 12 if mine else x + 12
        if message == before:
            y = screen.photo(next(photos), left, y, wide, 1.2 * wide)
        else:
            screen.box(left, y, wide, 20 * lines + 14, screen.accent if mine else screen.panel, 14)
            y = screen.prose(left + 10, y + 8, wide - 20, lines) + 8


def _shop(screen: _Screen, photos: Photos, x: float, width: float) -> None:
    """A product's page, with small photos of three others."""
    wide = min(width - 24, screen.rng.uniform(340, 520))
    y = screen.photo(next(photos), x + 12, 100, wide, min(wide, 0.55 * screen.height))
    left, y = (x + wide + 36, 100) if width - wide > 260 else (x + 12, y)
    room = x + width - left - 12
    y = screen.prose(left, y, room, 2)
    screen.text(left, y, f"${screen.rng.randint(5, 300)}.99   ★★★★☆", 22, bold=True)
    screen.box(left, y + 40, min(room, 300), 42, screen.accent, 20)
    screen.text(left + 60, y + 51, "Add to basket", 16, bold=True)
    y, small = screen.prose(left, y + 96, room, 3), min(120, room / 3)
    for at in range(3):
        screen.photo(next(photos), left + at * small, y, small - 8, small - 8)


APPS: dict[str, Callable[[_Screen, Photos, float, float], None]] = {
    "feed": _feed,
    "chat": _chat,
    "shop": _shop,
}


def screenshot(photos: Photos, rng: Random, *, app: str, phone: bool, dark: bool) -> Image.Image:
    screen = _Screen(rng, phone=phone, dark=dark)
    width = screen.width if phone else rng.uniform(480, 640) if app == "feed" else rng.uniform(700, 860)
    APPS[app](screen, photos, (screen.width - width) / 2, width)
    (screen.phone_bars if phone else screen.desktop_bars)()
    return screen.image


def logo(photos: Photos, rng: Random) -> Image.Image:
    """A photo under a broadcaster's badge and banner."""
    image = ImageOps.fit(next(photos), (640, 480))
    pen, accent = ImageDraw.Draw(image), rng.choice(_ACCENTS)
    pen.regular_polygon((540, 100, 85), 7, fill=accent, outline="white", width=5)
    pen.text((540, 100), "TV\n24★", "white", _font(44, bold=True), "mm")
    pen.rectangle((0, 380, 640, 460), accent)
    pen.text((16, 388), "BREAKING NEWS\nLive from the scene tonight", "white", _font(28, bold=True))
    return image


def frame(photos: Photos, rng: Random) -> Image.Image:
    """A photo in a wide, patterned frame, which is as rich in detail as the photo."""
    image = Image.new("RGB", (720, 600), "#5b3a1a")
    pen = ImageDraw.Draw(image)
    for _ in range(900):
        circle = rng.uniform(0, 720), rng.uniform(0, 600), rng.uniform(5, 20)
        pen.regular_polygon(circle, rng.randint(3, 8), rng.uniform(0, 90), rng.choice(_ACCENTS), "gold")
    image.paste(ImageOps.fit(next(photos), (520, 400)), (100, 100))
    return image

"""Making a report, and using it as a reviewer does."""

import dataclasses
import json

from PIL import Image, ImageDraw

from huesift.report import write_dedup_report
from huesift.workers.pool import Workers


def with_sizes(group):
    """`tests.support.listed` gives every file one width and height."""

    def sized(member):
        with Image.open(member.key) as image:
            return dataclasses.replace(member, width=image.width, height=image.height)

    return dataclasses.replace(group, keeper=sized(group.keeper), copies=tuple(map(sized, group.copies)))


def marked(image, box):
    """With stripes one pixel wide, which are gray at any lower resolution."""
    image = image.copy()
    draw = ImageDraw.Draw(image)
    for x in range(box[0], box[2]):
        draw.line((x, box[1], x, box[3] - 1), "white" if x % 2 else "black")
    return image


def write(path, groups, snapshot, **options):
    write_dedup_report(path, groups, snapshot=snapshot, workers=Workers(1), **options)
    return path


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def card(page, name):
    return page.locator("main .card").filter(has=page.get_by_text(name, exact=True))


def decide(page, name, action):
    card(page, name).locator(f'[data-action="{action}"]').click()


def decided(page):
    script = "cards => cards.map(card => [card.querySelector('.name').textContent, card.dataset.decision])"
    return dict(page.locator("main [data-decision]").evaluate_all(script))


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    press(page, "Escape")
    return [json.loads(line) for line in path.read_text("ascii").splitlines()]


def widths(page):
    script = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    return page.locator(".well > img").evaluate_all(script)

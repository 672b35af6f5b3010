"""Reads a page with an interactive map in Chromium, as a user would."""

import io
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
needs_chromium = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("CI")), reason="chromium is not on PATH"
)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, path, tiles=None, **options):
    """Open a page, and fail on an error or on any request but those to the address `tiles`."""
    options.setdefault("viewport", {"width": 1100, "height": 900})
    page, troubles = browser.new_page(offline=not tiles, **options), []
    own = ("data:", tiles or "data:")
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: troubles.append(dialog.message))
    page.on("console", lambda m: m.location["url"].startswith(own[1:]) or troubles.append(m.text))
    page.on(
        "request",
        lambda r: r.url.startswith(own) or r.is_navigation_request() or troubles.append(r.url),
    )
    page.goto(path.as_uri())
    try:
        yield Reader(page)
    finally:
        page.close()
        assert troubles == []


class Reader:
    """Positions on the map are in screen pixels from its middle, rightwards and upwards."""

    def __init__(self, page):
        self.page, self.ground = page, page.locator("#map .ground")
        self.wait()

    def wait(self):
        self.page.wait_for_selector("#map[aria-busy=false]", timeout=20_000)

    def choose(self, **choices):
        for name, value in choices.items():
            self.page.select_option(f"select[name={name}]", value)
            self.wait()

    def options(self, name):
        return self.page.locator(f"select[name={name}] option").all_inner_texts()

    def move(self, right, up):
        self.ground.scroll_into_view_if_needed()
        box = self.ground.bounding_box()
        x, y = box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 - up
        self.page.mouse.move(x, y)

    def read(self, right=0, up=0):
        """The read-out at a position, by name."""
        self.move(right, up)
        lines = self.page.locator("#map output div").all_text_contents()
        return dict(line.partition(": ")[::2] for line in lines)

    def xy(self, right=0, up=0):
        return numbers(self.read(right, up)["x, y"])

    def picture(self):
        return np.array(Image.open(io.BytesIO(self.ground.screenshot())).convert("RGB"), int)

    def find(self, colour, within=40):
        """The position of the middle of what has this colour."""
        picture = self.picture()
        rows, columns = np.nonzero(np.abs(picture - colour).max(axis=2) < within)
        assert len(rows), f"nothing is {colour}"
        return columns.mean() + 0.5 - picture.shape[1] / 2, picture.shape[0] / 2 - rows.mean() - 0.5


def numbers(text):
    """The leading number of each part of a text such as "1.5, 2 m"."""
    return np.array([float(part.split()[0]) for part in text.split(",")])

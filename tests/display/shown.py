"""Reading a result's HTML back as a notebook would."""

import base64
import io
import re
from types import SimpleNamespace

import numpy as np
from PIL import Image

from tests.report.pages import ParsedReport


def parsed(html):
    """The HTML as a `ParsedReport` without its styles, once it is known to keep to itself."""
    (styles,) = re.findall(r"<style>(.*?)</style>", html, re.DOTALL)
    depths = np.cumsum([1 if brace == "{" else -1 for brace in re.findall("[{}]", styles)])
    assert styles.strip().startswith(":is(.rarescene") and styles.strip().endswith("}")
    assert depths[:-1].min() == 1 and depths[-1] == 0  # one rule holds all others
    page = ParsedReport(SimpleNamespace(read_text=lambda encoding: html.replace(styles, "")))
    page.assert_safe_and_offline()
    assert not any({"id", "href"} & attributes.keys() for _, attributes in page.tags)
    return page


def shown(result):
    return parsed(result._repr_html_())


def pictures_of(page):
    """Each picture as (rows, columns) of "#rrggbb", or "" where it is transparent."""
    pictures = []
    for image in page.all("img"):
        data = base64.b64decode(image["src"].partition(",")[2])
        rgba = np.asarray(Image.open(io.BytesIO(data)).convert("RGBA")).astype(int)
        colours, places = np.unique(rgba @ [2**16, 2**8, 1, 2**24], return_inverse=True)
        names = [f"#{colour % 2**24:06x}" if colour >> 24 else "" for colour in colours.tolist()]
        pictures.append(np.array(names)[places].reshape(rgba.shape[:2]))
    return pictures


def swatches_of(page):
    spans = (span for span in page.all("span") if span.get("class") == "swatch")
    return [span["style"].removeprefix("background:") for span in spans]

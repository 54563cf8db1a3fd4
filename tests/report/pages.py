"""Reading a report back as a browser would."""

import re
from html.parser import HTMLParser

ODD_NAMES = ["<script>alert(1)</script>", '"><b x="$\\alpha$', "森林 & غابة", "../../CON"]


class ParsedReport(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._pieces.append(" " if tag in ("td", "th", "b") else "")

    def handle_data(self, data):
        if self.lasttag != "style":
            self._pieces.append(data)

    def all(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]

    def assert_safe_and_offline(self):
        assert not self.all("script") and not self.all("link")
        assert not any("x" in bold for bold in self.all("b"))
        assert all(image["src"].startswith("data:image/") for image in self.all("img"))
        drawn = [one for tag in ("circle", "path", "polyline", "i") for one in self.all(tag)]
        assert not any("nan" in str(one) or "inf" in str(one) for one in drawn)


def assert_speaks_of_variables(text):
    found = re.findall(
        r".{0,40}\b(?:chips?|bands?|pixels?|rgb|images?|imagery)\b.{0,20}", text, re.I
    )
    assert not found, found

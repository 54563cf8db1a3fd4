"""Coordinates as people type them: decimal numbers, or degrees, minutes and seconds."""

import re
import unicodedata

_SIDES = {"n": "north", "s": "south", "e": "east", "w": "west"}
_SIDE = "|".join([*_SIDES.values(), *_SIDES])
_PLAIN_MARKS = str.maketrans(  # what keyboards and word processors put in place of each mark
    dict.fromkeys("\u2212\u2010\u2011\u2013\u2014", "-")
    | dict.fromkeys("\u00ba\u02da\u2070*", "°")
    | dict.fromkeys("\u2032\u2018\u2019\u00b4\u02b9\u02bc`", "'")
    | dict.fromkeys("\u2033\u201c\u201d\u02ba\u02dd", '"')
)
_DECIMAL = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_FRACTION = r"(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"""(?:(?P<before>{_SIDE})\ ?)? (?P<sign>[+-]?)\ ?
    (?P<degrees>\d+{_FRACTION})
    (?: (?:\ ?(?:°|deg|d|:|-)\ ?|\ ) (?P<minutes>\d\d?{_FRACTION})
        (?: (?:\ ?(?:'|min|m|:|-)\ ?|\ ) (?P<seconds>\d\d?{_FRACTION}) (?:\ ?(?:"|''|sec))?
          | \ ?(?:'|min|m) )?
      | \ ?(?:°|deg|d) )?
    (?:\ ?(?P<after>{_SIDE}))?""",
    re.IGNORECASE | re.VERBOSE,
)
# In 48d45m10s the last letter stands for seconds, and in 48d45m10S for south.
_SECONDS = re.compile(r"(m ?[\d.,]+ ?)s(?!ec|outh)|(M ?[\d.,]+ ?)S(?!EC|OUTH|outh)")
_BETWEEN = re.compile(r" ?[,;/] ?| ")
_LONGEST = 100


def parse_coordinate(text: str) -> tuple[float, str]:
    """The value of a coordinate, and its axis if a hemisphere tells: "x", "y" or "".

    Raises ValueError, with advice as its message.
    """
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_PLAIN_MARKS)).split())
    if len(text) <= _LONGEST and _DECIMAL.fullmatch(text):
        return _number(text), ""
    match = _ANGLE.fullmatch(_SECONDS.sub(r'\1\2"', text))
    if not match or (match["before"] and match["after"]):
        raise ValueError("Write it as a decimal number, such as -78.6382, or as in 78°38'17.5\"W.")
    parts = [match[name] for name in ("degrees", "minutes", "seconds") if match[name]]
    numbers = [_number(part) for part in parts]
    # Rounding 59.996 seconds gives 60.00.
    if not all(part.isdecimal() for part in parts[:-1]) or max(numbers[1:], default=0) > 60:
        raise ValueError("Minutes and seconds go up to 60, and only the last part has decimals.")
    side = (match["before"] or match["after"] or "")[:1].lower()
    if match["sign"] == "-" and side in ("n", "e"):
        raise ValueError(f"A minus contradicts {_SIDES[side]}. Keep one of them.")
    value = sum(number / 60**place for place, number in enumerate(numbers))
    axis = "y" if side in ("n", "s") else "x" if side else ""
    return -value if match["sign"] == "-" or side in ("s", "w") else value, axis


def parse_place(text: str) -> tuple[float, float] | None:
    """The longitude and latitude in a text such as 48°45'N 9°00'E. None unless both name their
    hemisphere, since the order alone does not tell them apart."""
    text = " ".join(text.split()).strip("()")
    for gap in _BETWEEN.finditer(text) if len(text) <= _LONGEST else ():
        try:
            halves = [parse_coordinate(text[: gap.start()]), parse_coordinate(text[gap.end() :])]
        except ValueError:
            continue
        place = {axis: value for value, axis in halves}
        if place.keys() == {"x", "y"}:
            return place["x"], place["y"]
    return None


def _number(text: str) -> float:
    return float(text.replace(",", "."))

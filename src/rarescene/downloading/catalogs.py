"""Searching a STAC catalogue, and getting the signatures that its files need."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, quote, urljoin

from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from requests.exceptions import InvalidSchema, MissingSchema

from rarescene.downloading.area import Area
from rarescene.downloading.period import Period
from rarescene.downloading.retries import PatientSession, UnavailableError
from rarescene.errors import InputError, ServerError, reason_of, suggest
from rarescene.io.products.product import Item
from rarescene.limits import MAX_DOWNLOAD_SCENES
from rarescene.urls import without_keys

ADDRESSES = {
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
}
_LANDSAT = "landsat-c2-l2"
_COLLECTIONS = {"sentinel-2": "sentinel-2-l2a", "sentinel2": "sentinel-2-l2a", "landsat": _LANDSAT}
_PLANETARY_COMPUTER_ID = "microsoft-pc"
_TOKENS = "../../sas/v1/token/"  # from the address of the Planetary Computer's catalogue
_PAGE_SIZE = 100
_MOST_PAGES = 2_000
# What a reply that is not the JSON of a catalogue leads to.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def is_web_address(text: str) -> bool:
    """Whether this starts as an address on a web server does."""
    return text.startswith(("http://", "https://"))


class Catalog:
    """One collection of a STAC API. Creating it makes no request."""

    def __init__(self, catalog: str | None, collection: str) -> None:
        self.collection = _COLLECTIONS.get(collection.casefold(), collection)
        if catalog is None:  # Earth Search keeps Landsat in a bucket whose readers pay
            catalog = "planetary-computer" if self.collection == _LANDSAT else "earth-search"
        address = ADDRESSES.get("-".join(catalog.casefold().replace("_", " ").split()), catalog)
        if not is_web_address(address):
            raise InputError(
                f"--catalog {catalog} is neither the https:// address of a STAC API nor a known "
                f"name. {suggest(catalog, ADDRESSES)}"
            )
        address, _, query = address.partition("?")
        self._root = address.rstrip("/")
        self.address = without_keys(self._root)
        self._io = StacApiIO()
        self._io.session = PatientSession()
        self._io.session.params = dict(parse_qsl(query))
        self._search_link: tuple[str, str] | None = None  # the address and the method
        self._needs_token = self._root == ADDRESSES["planetary-computer"]
        self._token: str | None = None
        self._renewed: dict[str, str] = {}  # by the address without its signature
        self._signing = threading.Lock()

    def close(self) -> None:
        """Close the connections."""
        self._io.session.close()

    def search(self, area: Area, period: Period) -> Iterator[Item]:
        """Yield each item that the catalogue has for the area's bounding box, once."""
        seen: set[str] = set()
        for box in area.boxes():
            for item in self._items(bbox=box, datetime=period.interval):
                if item["id"] not in seen:
                    seen.add(item["id"])
                    yield item
                if len(seen) > MAX_DOWNLOAD_SCENES:
                    raise InputError(
                        f"{self.address} has over {MAX_DOWNLOAD_SCENES:,} scenes for this request, "
                        "which is the limit. Shorten the period, or split the area."
                    )

    def nothing_found(self, area: Area, period: Period) -> InputError:
        """The error for a search without results, which says what to change."""
        if (offered := self._collections()) and self.collection not in offered:
            return InputError(
                f"{self.address} has no collection '{self.collection}'. "
                f"{suggest(self.collection, offered)}"
            )
        if any(next(self._items(bbox=box, max_items=1), None) for box in area.boxes()):
            advice = "It has scenes of that place on other days: widen or move --from and --to."
        else:
            advice = (
                "It has none of that place on any day: check the file's coordinate system and that "
                "x and y are not swapped, or choose another --collection."
            )
        return InputError(
            f"'{self.collection}' at {self.address} has no scene of {area.name} ({area}) from "
            f"{period}. {advice}"
        )

    def signed(self, href: str) -> str:
        """The address at which an asset can be read now."""
        with self._signing:
            return self._signed(href)

    def renew(self, item_id: str, href: str, refused: str) -> None:
        """Get a new signature for an asset whose address `refused` was refused, if there is one."""
        with self._signing:
            if self._signed(href) != refused:  # another thread has renewed it
                return
            if self._needs_token:
                self._token = None
            elif "?" in href:  # the catalogue signs the addresses in its replies
                for item in self._items(ids=[item_id], max_items=1):
                    hrefs = [str(asset.get("href")) for asset in item.get("assets", {}).values()]
                    self._renewed |= {each.partition("?")[0]: each for each in hrefs}

    def _signed(self, href: str) -> str:
        bare = href.partition("?")[0]
        if not self._needs_token:
            return self._renewed.get(bare, href)
        if self._token is None:
            address = urljoin(f"{self._root}/", _TOKENS + quote(self.collection, safe=""))
            with _asking(address):
                self._token = str(self._io.read_json(address)["token"])
        return f"{bare}?{self._token}"

    def _items(self, **query: Any) -> Iterator[Item]:
        address, method = self._search_link = self._search_link or self._find_search()
        query |= {"collections": [self.collection], "limit": _PAGE_SIZE}
        with _asking(address):
            pages = ItemSearch(address, method=method, stac_io=self._io, **query).pages_as_dicts()
            earlier: set[tuple[str, ...]] = set()
            for page in pages:
                ids = tuple(item["id"] for item in page["features"])
                if ids in earlier or len(earlier) == _MOST_PAGES:
                    raise ServerError(
                        f"The pages of results from {address} repeat, or never end. Use another "
                        "--catalog."
                    )
                earlier.add(ids)
                yield from page["features"]

    def _find_search(self) -> tuple[str, str]:
        """Read the landing page. Its links are not left to pystac, which would open local paths."""
        with _asking(self._root):
            page = self._io.read_json(self._root)
            self._needs_token |= page.get("id") == _PLANETARY_COMPUTER_ID
            searches = {
                link.get("method", "GET"): urljoin(f"{self._root}/", link["href"])
                for link in page["links"]
                if link["rel"] == "search" and "html" not in link.get("type", "")
            }
        for method in ("POST", "GET"):
            if is_web_address(searches.get(method, "")):
                return searches[method], method
        raise InputError(
            f"{self.address} cannot be searched. Give --catalog the landing page of a STAC API, "
            "and not a static catalogue, a collection or an item."
        )

    def _collections(self) -> list[str]:
        """The ids of the catalogue's collections, if it lists them."""
        with suppress(APIError, *_MALFORMED):
            pages = islice(self._io.get_pages(f"{self._root}/collections"), _MOST_PAGES)
            return [str(each["id"]) for page in pages for each in page["collections"]]
        return []


@contextmanager
def _asking(address: str) -> Iterator[None]:
    """Turn a failed request or a malformed reply into an error that names the address."""
    try:
        yield
    except APIError as error:
        if isinstance(error.__context__, UnavailableError):
            raise error.__context__ from None
        if isinstance(error.__context__, InvalidSchema | MissingSchema):
            cause = "links to something that is not on a web server"
        elif status := getattr(error, "status_code", None):
            cause = f"answers with HTTP {status}"
        else:
            cause = f"cannot be read ({reason_of(error)})"
        raise ServerError(f"{address} {cause}. Check --catalog and --collection.") from None
    except _MALFORMED:
        raise ServerError(
            f"{address} does not answer as a STAC API does. Give --catalog the API's landing page, "
            "and not that of a browser for it."
        ) from None

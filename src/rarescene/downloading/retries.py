"""Requests to a catalogue and its servers, repeated while they are busy or out of reach."""

import time
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from rarescene.errors import ServerError
from rarescene.progress import log
from rarescene.threads import interruptible
from rarescene.urls import keep_keys_out_of

WAITS = (1, 2, 4, 8, 16, 32)  # seconds before each further attempt, unless the server asks for more
TIMEOUT = (15, 60)  # seconds to connect, and of silence
_UNANSWERED_RETRIES = 2
_LONGEST_WAIT = 600
_BUSY = (408, 429, *range(500, 600))
_BROKEN = (
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    requests.exceptions.ContentDecodingError,
)

keep_keys_out_of("urllib3.connectionpool", "urllib3.poolmanager", "pystac_client.stac_api_io")


class UnavailableError(ServerError):
    """A server does not answer, or stays busy."""


class PatientSession(requests.Session):
    """A session that repeats a request that breaks off, or is answered with 429 or 5xx.

    It gives up sooner on a server that has never answered, whose address may well be wrong.
    """

    def __init__(self, has_answered: bool = False) -> None:
        super().__init__()
        self._has_answered = has_answered

    def send(self, request: requests.PreparedRequest, **settings: Any) -> requests.Response:
        server = urlsplit(str(request.url)).hostname
        settings["timeout"] = TIMEOUT
        attempts = 0
        while True:
            try:
                reply = interruptible(partial(super().send, request, **settings))
                self._has_answered = True
                if reply.status_code not in _BUSY:
                    return reply
                cause, asked = f"answers with HTTP {reply.status_code}", _retry_after(reply)
                reply.close()
            except requests.exceptions.SSLError:
                raise UnavailableError(
                    f"No secure connection to {server} could be made. Behind a proxy with its own "
                    "certificate, set CURL_CA_BUNDLE to that certificate's file."
                ) from None
            except _BROKEN:
                cause, asked = "does not answer", 0
            if asked > _LONGEST_WAIT:
                raise UnavailableError(
                    f"{server} {cause}, and asks for a pause of {asked / 60:,.0f} minutes. Run the "
                    "same command again after that."
                )
            attempts += 1
            if attempts > (len(WAITS) if self._has_answered else _UNANSWERED_RETRIES):
                raise UnavailableError(
                    f"{server} {cause}, after {attempts} attempts. Check the address and the "
                    "connection, or run the same command again later."
                )
            wait = max(WAITS[attempts - 1], asked)
            log.info(f"{server} {cause}. Trying again in {wait:.0f} s.")
            pause(wait)


def pause(seconds: float) -> None:
    """Wait, unless the work is cancelled meanwhile."""
    interruptible(partial(time.sleep, seconds))


def _retry_after(reply: requests.Response) -> float:
    """The seconds that the server asks for, as a number or as a time. 0 if it does not ask."""
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
    return 0

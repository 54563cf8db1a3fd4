"""A STAC API on loopback, with a token service and files that are served by ranges.

Its paths and replies have the shapes of Earth Search's and the Planetary Computer's. It runs in a
process of its own, since GDAL may hold the interpreter's lock while it waits.
"""

import json
import subprocess
import sys
import threading
import time
from collections import namedtuple
from contextlib import contextmanager, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

ROOT = "/api/stac/v1"
SECRET = "s3cr3t"
Request = namedtuple("Request", "method path status size time")


class Server:
    def __init__(self, folder, port):
        self.folder, self.host = folder, f"http://127.0.0.1:{port}"
        self.catalog = self.host + ROOT

    def offer(self, items, **rules):
        """Serve these items from now on, and forget the requests so far.

        `page`: the items on a page. `search`: the method that the landing page offers. `next`:
        "GET", "POST", "merge", "repeat" or an address. `signing`: "token" as on the Planetary
        Computer, or "presigned". `uses`: the requests that a signature lasts. `fault`: a status,
        "stall" or "drop". It strikes `times` requests whose path has `where` in it, from the byte
        `offset` on, with the header `retry_after`.
        """
        state = json.dumps({"items": items, "rules": rules, "began": time.time()})
        (self.folder / "state.new").write_text(state)
        (self.folder / "state.new").replace(self.folder / "state.json")
        (self.folder / "requests.log").write_text("")

    def requests(self, part=""):
        lines = (self.folder / "requests.log").read_text().splitlines()
        return [each for line in lines if part in (each := Request(*json.loads(line))).path]


@contextmanager
def serving(folder):
    command = [sys.executable, "-I", __file__, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(folder, int(process.stdout.readline()))
            server.offer([])
            yield server
        finally:
            process.terminate()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.route, _, query = self.path.partition("?")
        self.host = f"http://{self.headers['Host']}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = json.loads(body) if body else dict(parse_qsl(query))
        first, _, last = self.headers.get("Range", "").removeprefix("bytes=").partition("-")
        with _lock:
            state = json.loads((_folder / "state.json").read_text())
            self.items, self.rules = state["items"], state["rules"]
            self.counts = _counts.setdefault(state["began"], {"faults": 0, "uses": []})
            fault = self._fault(int(first or 0))
        if fault == "stall":
            self._log(fault, 0)
            time.sleep(600)
        elif isinstance(fault, int):
            self._answer(fault, headers={"Retry-After": self.rules.get("retry_after")})
        elif self.route.startswith("/files/"):
            self._file(query, first, last, fault)
        elif (reply := self._reply(query)) is None:
            self._answer(404)
        else:
            self._answer(200, json.dumps(reply).encode(), fault=fault)

    do_HEAD = do_POST = do_GET

    def _fault(self, offset):
        rules = self.rules
        if rules.get("where", "") not in self.route or offset < rules.get("offset", 0):
            return None
        self.counts["faults"] += 1
        return rules.get("fault") if self.counts["faults"] <= rules.get("times", 1e9) else None

    def _reply(self, query):
        if self.route == ROOT:
            link = {"rel": "search", "type": "application/geo+json", "href": "search"}
            link |= {
                "href": f"{self.host}{ROOT}/search",
                "method": self.rules.get("search", "POST"),
            }
            name = "microsoft-pc" if self.rules.get("signing") == "token" else "earth-search-aws"
            links = [{"rel": "root", "href": self.host + ROOT}, link]
            return {"type": "Catalog", "id": name, "stac_version": "1.0.0", "links": links}
        if self.route == f"{ROOT}/collections":
            names = {"sentinel-2-l2a", *(item["collection"] for item in self.items)}
            return {"collections": [{"id": name} for name in sorted(names)], "links": []}
        if self.route.startswith("/api/sas/v1/token/"):
            return {"msft:expiry": "2099-01-01T00:00:00Z", "token": self._signature()}
        return self._page(query) if self.route == f"{ROOT}/search" else None

    def _page(self, query):
        found = [item for item in self.items if _matches(item, query)]
        start, style = int(query.get("next", 0)), self.rules.get("next", "POST")
        end = start + min(self.rules.get("page", 100), int(query["limit"]))
        link = {"rel": "next", "href": f"{self.host}{ROOT}/search"}
        if style == "GET":
            flat = {k: ",".join(map(str, v)) if type(v) is list else v for k, v in query.items()}
            link["href"] += "?" + urlencode(flat | {"next": end})
        elif style == "merge":
            link |= {"method": "POST", "merge": True, "body": {"next": end}}
        elif style in ("POST", "repeat"):
            body = query | {"next": end if style == "POST" else start}
            link |= {"method": "POST", "merge": False, "body": body}
        else:
            link["href"] = style
        if self.rules.get("signing") == "presigned":
            signature = self._signature()
            for asset in (asset for item in found for asset in item["assets"].values()):
                asset["href"] += f"?{signature}"
        links = [link] if end < len(found) else []
        return {"type": "FeatureCollection", "features": found[start:end], "links": links}

    def _signature(self):
        with _lock:
            self.counts["uses"].append(0)
            number = len(self.counts["uses"]) - 1
        return f"se={number}&sp=rl&sig={SECRET}%2B{time.time_ns()}%3D"

    def _is_signed(self, query):
        with _lock, suppress(LookupError):
            self.counts["uses"][int(query["se"])] += 1
            is_fresh = self.counts["uses"][int(query["se"])] <= self.rules.get("uses", 1e9)
            return is_fresh and query["sig"].startswith(f"{SECRET}+")
        return False

    def _file(self, query, first, last, fault):
        file = _folder / self.route[1:]
        if self.rules.get("signing") and not self._is_signed(query):
            self._answer(403)
        elif not file.is_file():
            self._answer(404)
        elif not first:
            self._answer(200, file.read_bytes(), fault=fault)
        else:
            body = file.read_bytes()
            part = body[int(first) : int(last or len(body)) + 1]
            span = f"bytes {first}-{int(first) + len(part) - 1}/{len(body)}"
            self._answer(206, part, {"Content-Range": span}, fault)

    def _answer(self, status, body=b"", headers=None, fault=None):
        sent = b"" if self.command == "HEAD" else body[: len(body) // 2] if fault else body
        self._log(fault or status, len(sent))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(sent)
        self.close_connection = bool(fault)

    def _log(self, status, size):
        with _lock, (_folder / "requests.log").open("a") as log:
            print(json.dumps([self.command, self.route, status, size, time.time()]), file=log)


def _matches(item, query):
    def listed(key):
        return query[key].split(",") if isinstance(query[key], str) else query[key]

    if item["collection"] not in listed("collections"):
        return False
    if "ids" in query:
        return item["id"] in listed("ids")
    if "datetime" in query:
        times = [*query["datetime"].split("/"), item["properties"]["datetime"]]
        start, end, own = map(datetime.fromisoformat, times)
        if not start <= own <= end:
            return False
    west, south, east, north = map(float, listed("bbox"))
    assert -180 <= west <= east <= 180
    left, bottom, right, top = item["bbox"]
    spans = [(left, right)] if left <= right else [(left, 180), (-180, right)]
    return bottom <= north and top >= south and any(a <= east and b >= west for a, b in spans)


if __name__ == "__main__":
    _folder, _lock, _counts = Path(sys.argv[1]), threading.Lock(), {}
    ThreadingHTTPServer.request_queue_size = 64
    listener = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()

"""ThingsBoard's REST API on loopback, with its defaults and traps, and stricter than the server."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from uuid import NAMESPACE_DNS, uuid5

USERNAME, PASSWORD, API_KEY = "operator@example.com", "s3cret-password", "tb_s3cret-key"
CUSTOMER = "784f394c-42b6-435a-983c-b7beff2784f9"
_TELEMETRY = re.compile(r"/api/plugins/telemetry/DEVICE/([0-9a-f-]{36})/(keys|values)/timeseries")
_CODES = {400: 31, 401: 10, 403: 20, 404: 32, 429: 33}
_DEVICES_A_PAGE = 2


class RefusalError(Exception):
    def __init__(self, status, message, code=None):
        self.status = status
        self.body = {"status": status, "message": message, "errorCode": code or _CODES.get(status)}


class ThingsBoardRest:
    """`telemetry` is {device: {key: [(epoch ms, value), …]}}."""

    def __init__(self, telemetry, tls=None):
        self.telemetry = telemetry
        self.takes_api_keys = True
        self.is_customer = False
        self.token_lasts = 10**9
        """In requests."""
        self.trouble = lambda request_number: None
        """Returns a status to answer with, "drop", or None."""
        self.redirect = None
        self.requests = []
        self.logins = 0
        self.misuse = []
        self._tokens = {}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.double = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.misuse

    def answer(self, method, path, query, authorization, body):
        with self._lock:
            self.requests.append((path, query))
            if (trouble := self.trouble(len(self.requests))) == "drop":
                raise ConnectionResetError
            if trouble or self.redirect:
                raise RefusalError(trouble or 307, "Try again")
            if (method, path) == ("POST", "/api/auth/login"):
                return self._log_in(json.loads(body))
            self._authorize(authorization)
            if method != "GET":
                self.misuse.append(f"{method} {path}")
            return self._get(path, query)

    def _log_in(self, login):
        if login != {"username": USERNAME, "password": PASSWORD}:
            raise RefusalError(401, f"Invalid username or password: {login}")
        self.logins += 1
        self._tokens[f"Bearer jwt{self.logins}"] = self.token_lasts
        return {"token": f"jwt{self.logins}", "refreshToken": "refresh"}

    def _authorize(self, authorization):
        if authorization == f"ApiKey {API_KEY}" and self.takes_api_keys:
            return
        if authorization not in self._tokens:
            raise RefusalError(401, f"Authentication failed: {authorization}")
        self._tokens[authorization] -= 1
        if self._tokens[authorization] < 0:
            raise RefusalError(401, "Token has expired", 11)

    def _get(self, path, query):
        names = {str(uuid5(NAMESPACE_DNS, name)): name for name in self.telemetry}
        if path == "/api/auth/user":
            return {"customerId": {"entityType": "CUSTOMER", "id": CUSTOMER}}
        if path == "/api/tenant/devices" and self.is_customer:
            raise RefusalError(403, "You don't have permission to perform this operation!")
        if path in ("/api/tenant/devices", f"/api/customer/{CUSTOMER}/devices"):
            size = min(int(query["pageSize"]), _DEVICES_A_PAGE)
            start = int(query["page"]) * size
            devices = [{"id": {"id": uuid}, "name": name} for uuid, name in names.items()]
            return {"data": devices[start : start + size], "hasNext": start + size < len(devices)}
        if not (asked := _TELEMETRY.fullmatch(path)) or asked[1] not in names:
            raise RefusalError(404, "Requested item wasn't found!")
        series = self.telemetry[names[asked[1]]]
        return list(series) if asked[2] == "keys" else self._values(series, query)

    def _values(self, series, query):
        if not {"keys", "startTs", "endTs"} <= query.keys() or query.get("agg") != "NONE":
            self.misuse.append(f"not a raw range of values: {query}")
            raise RefusalError(400, "Bad request")
        start, end, answer = int(query["startTs"]), int(query["endTs"]), {}
        typed = query.get("useStrictDataTypes") == "true"
        for key in query["keys"].split(","):
            points = sorted(point for point in series.get(key, []) if start <= point[0] < end)
            points = points if query.get("orderBy") == "ASC" else points[::-1]
            if points := points[: int(query.get("limit", 100))]:
                answer[key] = [{"ts": ts, "value": v if typed else str(v)} for ts, v in points]
        return answer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, double = urlsplit(self.path), self.server.double
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = (url.path, dict(parse_qsl(url.query)), self.headers.get("X-Authorization"), body)
        try:
            status, answer = 200, double.answer(self.command, *request)
        except RefusalError as refusal:
            status, answer = refusal.status, refusal.body
        except ConnectionResetError:
            return
        self.send_response(status)
        if double.redirect:
            self.send_header("Location", double.redirect + self.path)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass

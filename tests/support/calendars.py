"""Calendars as text, and a server on loopback that publishes one."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

TITLE = "Disciplinary hearing"
SECRET = "private-5f0c2a9e7b1d4c68"


def event(*lines, uid="one"):
    return "\r\n".join(["BEGIN:VEVENT", f"UID:{uid}", f"SUMMARY:{TITLE}", *lines, "END:VEVENT"])


def calendar(*parts):
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *parts, "END:VCALENDAR", ""])


def booking(start, end):
    """Times are the site's."""
    lines = f"DTSTART:{start:%Y%m%dT%H%M%S}", f"DTEND:{end:%Y%m%dT%H%M%S}"
    return event(*lines, uid=start.isoformat())


@contextmanager
def calendar_server(text):
    """Yield its `url`, which redirects once, and the `text` and `status` that it answers with."""
    served = SimpleNamespace(text=text, status=200, url="")
    path = f"/room%40site/{SECRET}/basic.ics?sig=a%2Fb"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = served.text.encode() if self.path == "/moved" else b""
            self.send_response({path: 302, "/moved": served.status}.get(self.path, 404))
            self.send_header("Location", "/moved")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        served.url = f"http://127.0.0.1:{server.server_port}{path}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield served
        finally:
            server.shutdown()

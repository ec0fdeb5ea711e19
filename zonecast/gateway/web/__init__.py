"""The HTTP side of the daemon: the status page, its API, metrics and health.

On import aiohttp reads the system's certificate authorities twice, for its client. That takes
2.5 MiB, and most sites never use the client, so here it is put off until a first TLS connection.
"""

import ssl
import threading
from importlib import import_module
from typing import Any

_load_authorities = ssl.SSLContext.set_default_verify_paths


def _load_authorities_on_first_use(context: ssl.SSLContext) -> None:
    def load_and_wrap(*arguments: Any, **options: Any) -> ssl.SSLObject:
        del context.wrap_bio
        _load_authorities(context)
        return context.wrap_bio(*arguments, **options)

    context.wrap_bio = load_and_wrap  # type: ignore[method-assign]


def _import_aiohttp() -> None:
    importer = threading.current_thread()

    def load_or_put_off(context: ssl.SSLContext) -> None:
        if threading.current_thread() is importer:
            _load_authorities_on_first_use(context)
        else:  # an MQTT link that is connecting meanwhile
            _load_authorities(context)

    ssl.SSLContext.set_default_verify_paths = load_or_put_off  # type: ignore[assignment]
    try:
        import_module("aiohttp")
    finally:
        ssl.SSLContext.set_default_verify_paths = _load_authorities  # type: ignore[method-assign]


_import_aiohttp()

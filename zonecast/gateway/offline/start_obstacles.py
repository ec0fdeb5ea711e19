"""What would stop `zonecast run` on this machine, though the site's files are valid."""

import os
import socket
from contextlib import suppress

from zonecast.config.model import Settings
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.state.folder import has_daemon


def check_state_folder(settings: Settings) -> list[str]:
    """Return a warning if this user cannot write there. The daemon's user may be another."""
    folder = settings.site.state_dir.absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(f"site.state_dir: {folder} cannot be made, since {nearest} is no folder")
    if os.access(nearest, os.W_OK | os.X_OK):
        return []
    return [f"You cannot write to {nearest}: `zonecast run` needs a user who can."]


def check_page_address(settings: Settings) -> None:
    """The address may be in use by this site's own daemon."""
    http = settings.http
    if not http.listen or _may_be_running(settings):
        return
    try:
        family, *_, address = socket.getaddrinfo(
            http.host or None, http.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        socket.create_server(address, family=family).close()
    except PermissionError:
        return  # the daemon's user may be allowed a low port
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ZonecastError(
            f"the status page cannot listen on {http.listen}: {cause}; "
            "set another address as listen under [http]"
        ) from None


def _may_be_running(settings: Settings) -> bool:
    with suppress(PermissionError):
        return settings.site.state_dir.is_dir() and has_daemon(settings.site.state_dir)
    return True

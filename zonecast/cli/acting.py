"""Takes a command's action to the daemon's API, or where none answers to the state folder."""

import json
import os
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from zonecast.cli.daemon_api import NotAskedError, call, print_json, printable
from zonecast.errors import ZonecastError
from zonecast.gateway.state.folder import has_daemon

if TYPE_CHECKING:
    from zonecast.config.model import Settings

_PATH = "/api/actions"


def act(
    arguments: Namespace, settings: "Settings | None", name: str, fields: dict[str, Any]
) -> dict[str, Any]:
    body = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    if answer := _ask(arguments, settings, f"{_PATH}/{name}", {}, body):
        return answer
    from zonecast.gateway.actions.stored import act_on_state

    assert settings
    return act_on_state(arguments.config, settings, name, body)


def list_actions(
    arguments: Namespace, settings: "Settings | None", about: dict[str, str], last: int
) -> dict[str, Any]:
    if answer := _ask(arguments, settings, _PATH, {**about, "last": last}):
        return answer
    from zonecast.gateway.actions.stored import list_from_state

    assert settings
    return {"ok": True, **list_from_state(arguments.config, settings, about, last)}


def show_answer(arguments: Namespace, answer: dict[str, Any]) -> None:
    """A warning is a failure, so that a script does not miss it."""
    if arguments.json:
        print_json(answer)
    else:
        action = answer["action"] or {}
        undo = f" To undo it: zonecast undo {action['id']}" if action.get("can_undo") else ""
        print("\n".join(map(printable, [answer["text"] + undo, *answer["notes"]])))
    if "warning" in answer:
        raise ZonecastError(printable(answer["warning"]))


def may_use_state(settings: "Settings") -> bool:
    """Whether this user can enter the state folder, or make it."""
    state_dir = settings.site.state_dir
    nearest = next(path for path in (state_dir, *state_dir.parents) if os.path.lexists(path))
    return os.access(nearest, os.R_OK | os.X_OK if nearest == state_dir else os.W_OK)


def is_running(settings: "Settings") -> bool:
    return settings.site.state_dir.exists() and has_daemon(settings.site.state_dir)


def _ask(
    arguments: Namespace,
    settings: "Settings | None",
    path: str,
    query: dict[str, object],
    body: bytes | None = None,
) -> dict[str, Any] | None:
    """None if the state folder must serve instead."""
    if settings is None:
        return call(arguments, None, path, query, "ok", body)
    may_fall_back = may_use_state(settings)
    if may_fall_back and settings.site.state_dir.exists() and not is_running(settings):
        return None
    try:
        return call(arguments, settings, path, {**query, "site": settings.site.name}, "ok", body)
    except NotAskedError as error:
        if may_fall_back:
            return None
        raise ZonecastError(
            f"{error}; or run this as the user who owns {settings.site.state_dir}"
        ) from None

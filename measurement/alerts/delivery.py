"""Sends a message through Apprise."""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode

from measurement.config.base import expand
from measurement.config.project import Config, Project
from measurement.errors import InputError
from measurement.results.rows import Row

_INCIDENT_KEYS = ("dedup", "entity_id", "alias")
_BRIEF, _REST = 800, "... The rest is in the view `alerts`."


def channels(config: Config, owner: str | None) -> dict[str, str]:
    """An owner's URLs by number: a URL is a secret, so only its number is ever stored."""
    urls = config.owners[owner].notify if owner in config.owners else []
    return {str(number): url for number, url in enumerate(urls, 1)}


def _service(url: str, key: str, incident: str = "", memory: Path | None = None) -> Any:
    import apprise

    # Apprise quotes URLs when it complains of them.
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.CRITICAL + 1)
    # Some services close an incident by an id of their own, which Apprise must remember.
    asset = apprise.AppriseAsset(storage_path=str(memory) if memory else None)
    if (found := apprise.Apprise.instantiate(url := expand(url, key), asset=asset)) is None:
        raise InputError(f"{key} is not a URL that Apprise knows, such as slack:// or mailto://.")
    known: dict[str, Any] = found.template_args
    given = parse_qs(url.partition("?")[2])
    if not incident or "map" not in known.get("action", {}).get("values", ()):
        return found
    wanted = {"action": "map"} | {name: incident for name in _INCIDENT_KEYS if name in known}
    more = urlencode({name: own for name, own in wanted.items() if name not in given})
    return apprise.Apprise.instantiate(f"{url}{'&' if '?' in url else '?'}{more}", asset=asset)


def url_problems(config: Config) -> Iterator[str]:
    for owner in config.owners:
        for number, url in channels(config, owner).items():
            try:
                _service(url, f"owners.{owner}.notify, URL {number},")
            except InputError as error:
                yield str(error)


def send(project: Project, url: str, alert: Row, incident: str) -> bool:
    """`incident` is the id of the alert that opened it, by which a pager closes it."""
    import apprise

    try:
        channel = _service(url, "notify", incident, project.work_folder / "alerts")
    except InputError:
        return False
    room = channel.body_maxlen if channel.body_maxlen > 0 else sys.maxsize
    title = " ".join(alert["title"].split())[: min(room, _BRIEF) // 3]
    # A service may count the title, and the escaping, as part of the body.
    bodies = (
        _fitted(alert["body"], int(0.9 * most) - len(title)) for most in (room, min(room, _BRIEF))
    )
    # A webhook may have a limit that Apprise does not know, so a refusal gets a briefer try.
    return any(
        apprise.Apprise(channel).notify(
            title=title,
            body=body,
            notify_type="failure" if alert["event"] == "opened" else "success",
            # Declared as plain text, it is escaped for services that read HTML or Markdown.
            body_format="text",
        )
        for body in dict.fromkeys(bodies)
    )


def _fitted(body: str, room: int) -> str:
    if len(body) <= room:
        return body
    return body[: max(room - len(_REST), 0)].rstrip() + _REST

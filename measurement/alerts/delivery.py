"""Sends a message through Apprise."""

import logging
from collections.abc import Iterator
from typing import Any

from measurement.config.base import expand
from measurement.config.project import Config
from measurement.errors import InputError
from measurement.results.rows import Row


def channels(config: Config, owner: str | None) -> dict[str, str]:
    """An owner's URLs by number: a URL is a secret, so only its number is ever stored."""
    urls = config.owners[owner].notify if owner in config.owners else []
    return {str(number): url for number, url in enumerate(urls, 1)}


def _service(url: str, key: str) -> Any:
    import apprise

    # Apprise quotes URLs when it complains of them.
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.CRITICAL + 1)
    service = apprise.Apprise()
    if not service.add(expand(url, key)):
        raise InputError(f"{key} is not a URL that Apprise knows, such as slack:// or mailto://.")
    return service


def url_problems(config: Config) -> Iterator[str]:
    for owner in config.owners:
        for number, url in channels(config, owner).items():
            try:
                _service(url, f"owners.{owner}.notify, URL {number},")
            except InputError as error:
                yield str(error)


def send(url: str, alert: Row) -> bool:
    try:
        service = _service(url, "notify")
    except InputError:
        return False
    return bool(
        service.notify(
            title=" ".join(alert["title"].split()),
            body=alert["body"],
            notify_type="failure" if alert["event"] == "opened" else "success",
            # Declared as plain text, it is escaped for services that read HTML or Markdown.
            body_format="text",
        )
    )

"""Names for the report's files."""

import re

from measurement.config.project import digest


def file_name(name: str, otherwise: str) -> str:
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")
    return f"{plain[:60] or otherwise}-{digest(name)[:6]}.html"

"""Opens a report's pages in headless Chromium, wide and narrow."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlparse

from helpers.marks import require

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom""".split()
_SCRIPT = """<script>onload = () => {
    const frames = [...document.querySelectorAll('iframe')].map(frame => frame.contentDocument);
    const pages = frames.map(page => ({
        title: page.title,
        text: page.body.innerText,
        charts: page.images.length,
        drawn: [...page.images].every(image => image.naturalWidth > 300),
        fits: page.documentElement.scrollWidth <= page.documentElement.clientWidth,
        scripts: page.scripts.length,
        links: [...page.links].map(link => link.href),
    }));
    document.body.textContent = JSON.stringify(pages);
}</script>"""


def visit(report, folder="studies"):
    """What each page shows when narrow. `fits` is for both widths."""
    require(chromium := shutil.which("chromium"), "Chromium")
    files = [report / "index.html", *sorted((report / folder).iterdir())]
    frames = (
        f'<iframe width={w} src="{file.as_uri()}"></iframe>' for file in files for w in (360, 1280)
    )
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with tempfile.TemporaryDirectory() as scratch:
        (page := Path(scratch) / "frames.html").write_text(_SCRIPT + "".join(frames))
        options = [*_FLAGS, f"--user-data-dir={scratch}/profile", *["--no-sandbox"] * is_root]
        shown = subprocess.run(
            [chromium, *options, page.as_uri()], capture_output=True, text=True, timeout=120
        )
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout, re.DOTALL)[1]))
    return [
        narrow | {"fits": narrow["fits"] and wide["fits"]}
        for narrow, wide in zip(found[::2], found[1::2], strict=True)
    ]


def assert_sound(pages):
    for page in pages:
        assert (page["fits"], page["drawn"], page["scripts"]) == (True, True, 0), page["title"]
        assert not re.search(r"\b(None|nan|NaN)\b", page["text"])
        for link in map(urlparse, page["links"]):
            assert link.scheme == "file"
            assert Path(unquote(link.path)).exists()

"""Draws charts as images, which can run no script and cannot clash with a page's styles."""

import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from measurement.config.project import digest
from measurement.report.charts import Chart, Spec

# As charts.html writes them.
_DRAWN = re.compile(rb'data-spec="(\w+)" src="data:image/svg\+xml;base64,([\w+/=]+)"')


@dataclass(frozen=True)
class Image:
    chart: Chart
    spec_hash: str
    base64: str


def draw(charts: Iterable[Chart], last_page: Path) -> list[Image]:
    """Drawing is most of a page's cost, so a chart that the last page had is taken from it."""
    drawn = dict(_DRAWN.findall(last_page.read_bytes())) if last_page.exists() else {}
    images = []
    for chart in charts:
        spec_hash = digest(spec := chart.spec())
        image = drawn.get(spec_hash.encode()) or b64encode(_svg(spec).encode())
        images.append(Image(chart, spec_hash, image.decode()))
    return images


def _svg(spec: Spec) -> str:
    import vl_convert

    return str(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))

"""A fault in the configuration stops just the studies that it touches."""

import pytest

from helpers import feeds
from helpers.rows import one
from measurement.config.usable import load_usable
from measurement.errors import InputError
from measurement.studies.common.spec import Faulty

VIEWS = {"role": "events", "file": "views.csv", "constants": {"event": "view"}}


@pytest.fixture
def shop(new_shop):
    shop = feeds.stock(new_shop())
    shop.settings["sources"]["views"] = dict(VIEWS)
    shop.settings["metrics"]["views"] = {"event": "view", "aggregate": "count"}
    shop.settings["owners"] = {"growth": {}}
    shop.study("other", ["views"], owner="growth")
    return shop


@pytest.mark.parametrize(
    ("section", "name", "change"),
    [
        ("studies", "other", {"metrics": ["veiws"]}),
        ("studies", "other", {"windw_days": 3}),
        ("studies", "other", {"window_days": -1}),
        ("studies", "other", {"kind": "experimnt"}),
        ("studies", "other", {"control": "TODO"}),
        ("metrics", "views", {"good": "TODO"}),
        ("metrics", "views", {"wher": {"country": "DE"}}),
        ("sources", "views", {"timezone": "Mars"}),
        ("owners", "growth", {"notfy": []}),
    ],
)
def test_only_the_study_that_it_touches_is_refused(shop, section, name, change):
    shop.settings[section][name] |= change
    shop.save()
    studies = load_usable(shop.folder).config.studies
    assert [name for name, spec in studies.items() if isinstance(spec, Faulty)] == ["other"]
    assert f"{section}.{name}" in studies["other"].fault


@pytest.mark.parametrize("change", [{"role": "evnts"}, {"constants": {}, "timezone": "Mars"}])
def test_no_study_runs_without_a_source_that_could_hold_its_rows(shop, change):
    shop.settings["sources"]["views"] |= change
    shop.save()
    with pytest.raises(InputError, match=r"sources\.views"):
        load_usable(shop.folder)


def test_the_rest_are_published_and_the_owner_is_told(shop, webhook):
    shop.settings["owners"]["growth"] = {"notify": [webhook.url]}
    shop.settings["studies"]["other"]["kind"] = "experimnt"
    del shop.settings["report"]
    assert shop.command("run", "--as-of", "2026-03-15").returncode == 2
    assert "Did you mean 'experiment'" in webhook.messages[0]["message"]
    assert "Did you mean" in (shop.folder / "report/index.html").read_text()
    del shop.settings["studies"]["other"]
    shop.save()
    assert one(shop.read("runs"), study="checkout").status == "published"

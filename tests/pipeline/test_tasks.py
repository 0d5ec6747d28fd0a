"""The steps as a scheduler calls them, with no Airflow."""

from datetime import date

from helpers import feeds
from measurement.pipeline import tasks
from measurement.pipeline.runner import new_batch


def test_a_crashed_study_is_recorded_and_a_retry_publishes_nothing_twice(shop, webhook):
    shop.settings["owners"] = {"growth": {"notify": [webhook.url]}}
    feeds.stock(shop).study("doomed", ["orders"], owner="growth")
    batch = new_batch(project := shop.project, date(2026, 3, 15))
    with shop.sharing_the_parse():
        tasks.build_task(project, batch)
    tasks.check_task(project, batch, "checkout")
    tasks.estimate_task(project, batch, "checkout")
    for _ in range(2):
        tasks.publish_task(project, batch)
    runs = shop.read("runs").sort_values("study")
    assert list(runs.status) == ["published", "failed"]
    assert tasks.published_status(project, batch, "checkout") == ("published", None)
    assert webhook.titles == ["The daily run needs attention"]

"""Whether the map from anonymous ids to users is fit to be used, and what became of its rows."""

from measurement.config.project import key_of
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import INCLUDED, Diagnostic, Exclusion
from measurement.warehouse.base import Warehouse


def identities(feeds: Feeds, warehouse: Warehouse) -> tuple[list[Diagnostic], list[Exclusion]]:
    checks, exclusions = [], []
    for log in feeds.logs("identities"):
        rows = f"rows_{key_of(log.name)}"
        ((ids, linked, linked_rows, all_rows),) = warehouse.execute(
            f"""select count(*), count(unit_id),
                coalesce(sum(case when unit_id is not null then {rows} end), 0),
                coalesce(sum({rows}), 0)
            from {warehouse.marts}.identities where {rows} > 0"""
        ).rows
        what = "anonymous ids are linked to more than one user"
        checks.append(log.gaps("shared_ids", ids - linked, ids, what))
        if log.profile.rows:
            detail = f"No row of the source {log.name} links two ids. Check its `columns`."
            checks.append(log.diagnostic("has_links", ids, detail))
        fates = {
            INCLUDED: linked,
            "repeated": int(linked_rows) - linked,
            "shared_id": int(all_rows - linked_rows),
        }
        exclusions += feeds.exclusions(log.name, fates, "same_id")
    return checks, exclusions

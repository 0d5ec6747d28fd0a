"""Opens stored results for a command that only reads them."""

from collections.abc import Callable

from measurement.config.project import Project
from measurement.errors import InputError, WarehouseError
from measurement.results import tables
from measurement.results.store import Store
from measurement.warehouse import open_warehouse
from measurement.warehouse.base import Warehouse


def existing_store(warehouse: Warehouse) -> Store:
    """At this release's schema version. The warehouse must be held exclusively."""
    store, is_restored = Store(warehouse), warehouse.restore_results()
    if not (version := store.version()):
        raise InputError("There are no results yet. Run `measure run` first.")
    if is_restored or version < tables.SCHEMA_VERSION:
        store.prepare(afresh=True)
        store.share()
    return store


def reading[Found](project: Project, read: Callable[[Warehouse], Found]) -> Found:
    """Results of an earlier release are upgraded first, if they lack what is asked for."""
    with open_warehouse(project) as warehouse:
        try:
            return read(warehouse)
        except WarehouseError:
            if not _is_older(warehouse):
                raise
    with (warehouse := open_warehouse(project)).exclusive():
        existing_store(warehouse)
        return read(warehouse)


def _is_older(warehouse: Warehouse) -> bool:
    try:
        found = warehouse.read_only(f"select max(version) from {warehouse.store}.versions")
    except WarehouseError:
        return False
    return bool(found.rows[0][0] < tables.SCHEMA_VERSION)

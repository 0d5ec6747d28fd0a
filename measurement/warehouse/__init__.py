"""Everything that differs between DuckDB, PostgreSQL and Spark, apart from a few dbt macros."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from measurement.config.base import expand
from measurement.config.project import Project
from measurement.errors import InputError

if TYPE_CHECKING:
    from measurement.warehouse.base import Warehouse


def open_warehouse(project: Project) -> Warehouse:
    """The project's warehouse. It connects on first use."""
    settings = project.config.warehouse
    if settings.spark is not None:
        _require("spark", "pyspark", "dbt.adapters.spark")
        from measurement.warehouse.spark import Spark

        return Spark(project, expand(settings.spark, "warehouse.spark"))
    from measurement.warehouse.duckdb import DuckDB

    if settings.url is None:
        return DuckDB(project, None)
    from sqlalchemy import exc, make_url

    text = expand(settings.url, "warehouse.url")
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        url = None
    # An unescaped @ in a password would put the rest of it in the host's name, and so in messages.
    if url is None or "@" in (url.host or "") + (url.database or "") * bool(url.host):
        raise InputError(
            "warehouse.url is not a valid URL. Write postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with any @ in the password as %40, or duckdb:///FILE."
        )
    if url.get_backend_name() == "duckdb":
        if not url.database or url.database.startswith((":memory:", "md:")) or url.query:
            raise InputError("warehouse.url must name a local file, as in duckdb:///shop.duckdb.")
        return DuckDB(project, project.folder / url.database)
    if url.get_backend_name() in ("postgresql", "postgres"):
        _require("postgres", "psycopg2", "dbt.adapters.postgres", "adbc_driver_postgresql")
        from measurement.warehouse.postgres import Postgres

        return Postgres(project, url)
    raise InputError(
        f"warehouse.url: {url.get_backend_name()} is not supported. Use postgresql or duckdb."
    )


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            f"This warehouse needs the extra `{extra}`: install causal-measurement[{extra}]."
        )

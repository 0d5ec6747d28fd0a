"""PostgreSQL: statements through SQLAlchemy, bulk writes by COPY, and bulk reads by ADBC."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import adbc_driver_postgresql.dbapi as adbc
import psycopg2
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from measurement import progress
from measurement.config.project import Project, key_of
from measurement.errors import InputError, WarehouseError
from measurement.privacy import without_cells
from measurement.warehouse.base import Answer, Storage, Warehouse, storage_of
from measurement.warehouse.by_unit import BATCH_ROWS

_URL_OPTIONS = (
    "sslmode",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "connect_timeout",
    "application_name",
)
# dbt's profile has no place for these, so they reach its driver by way of the environment.
_VARIABLES = {
    "channel_binding": "PGCHANNELBINDING",
    "gssencmode": "PGGSSENCMODE",
    "options": "PGOPTIONS",
    "sslcrl": "PGSSLCRL",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
}
_SESSION = """set timezone = 'UTC'; set datestyle = 'ISO'; set standard_conforming_strings = on;
    set extra_float_digits = 3; set work_mem = '256MB'; set jit = off"""
_ADVICE = {
    "42501": "Grant it to the role in warehouse.url; docs/warehouses.md lists what it needs.",
    None: "Check warehouse.url, and that the server is up. Published results are unchanged.",
}


class Postgres(Warehouse):
    name = "postgres"
    double = "double precision"

    def __init__(self, project: Project, url: URL) -> None:
        super().__init__(project)
        if project.config.warehouse.memory_limit:
            raise InputError("warehouse.memory_limit does not apply to PostgreSQL. Remove it.")
        given = url.translate_connect_args(username="user", database="dbname") | dict(url.query)
        known = sorted([*_URL_OPTIONS, *_VARIABLES])
        if unknown := given.keys() - {"host", "port", "user", "password", "dbname", *known}:
            raise InputError(
                f"warehouse.url: the option {min(unknown)} is not supported. "
                f"These are: {', '.join(known)}."
            )
        self._options: dict[str, Any] = {"connect_timeout": 10, **given}
        self._connection: Connection | None = None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, psycopg2.Error, adbc.Error) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "pgcode", None)
            # Shutdowns have a code of their own, but need the same advice as a lost connection.
            advice = _ADVICE.get(None if code is None or code.startswith("57P") else code, "")
            message = without_cells(str(cause).strip().splitlines()[0].rstrip("."))
            raise WarehouseError(f"PostgreSQL: {message}. {advice}".strip()) from None

    @property
    def _driver(self) -> Any:
        """The driver's own connection. It is never reopened, since a lock would be lost unseen."""
        if self._connection is None:
            engine = create_engine(
                "postgresql+psycopg2://",
                connect_args=self._options | {"keepalives_idle": 30, "client_encoding": "utf8"},
                poolclass=NullPool,
                pool_reset_on_return=None,
                isolation_level="AUTOCOMMIT",
            )
            self._connection = engine.connect()
            self.execute(_SESSION)
        return self._connection.connection.driver_connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()

    def execute(self, sql: str) -> Answer:
        with self._translated(), self._driver.cursor() as cursor:
            cursor.execute(sql)
            names = [column.name for column in cursor.description or ()]
            return Answer(names, cursor.fetchall() if names else [])

    def read_only(self, sql: str) -> Answer:
        self.execute("set default_transaction_read_only = on")
        return self.execute(sql)

    def columns(self, relation: str) -> dict[str, Storage] | None:
        found = self.execute(
            f"""select attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), null)
            from pg_attribute join pg_type on pg_type.oid = atttypid
            where attrelid = to_regclass({self.literal(relation)})
                and attnum > 0 and not attisdropped order by attnum"""
        )
        return {name: storage_of(kind) for name, kind in found.rows} or None

    def append(self, relation: str, rows: pa.Table) -> None:
        text = io.BytesIO()
        pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
        text.seek(0)
        names = ", ".join(map(self.quote, rows.column_names))
        with self._translated(), self._driver.cursor() as cursor:
            cursor.copy_expert(f"copy {relation} ({names}) from stdin (format csv)", text, 2**20)

    def create_schema(self, schema: str) -> None:
        # Even with "if not exists" the statement needs a privilege that the role may lack.
        if not self.execute(f"select 1 from pg_namespace where nspname = '{schema}'").rows:
            super().create_schema(schema)

    def replace_table(self, relation: str, rows: pa.Table) -> None:
        super().replace_table(relation, rows)
        self.execute(f"analyze {relation}")

    def drop_table(self, relation: str) -> None:
        self.execute(f"drop table if exists {relation} cascade")

    def land(self, name: str, files: Sequence[Path]) -> str:
        """Copies in the files that are new. A file's name is a hash of what it holds."""
        relation, wanted = f"{self.marts}.{name}", {key_of(file.name): file for file in files}
        schema = pq.read_schema(files[0]).append(pa.field("file_key", pa.int64()))
        layout = {each.name: storage_of(self.type_name(each.type)) for each in schema}
        noted = f"select obj_description(to_regclass('{relation}'), 'pg_class')"
        loaded = set(map(int, (self.execute(noted).rows[0][0] or "").split()))
        if loaded == wanted.keys():
            return relation
        with self._transaction():
            if not loaded & wanted.keys() or self.columns(relation) != layout:
                self.drop_table(relation)
                self.create_table(relation, schema)
                loaded = set()
            if gone := loaded - wanted.keys():
                self.execute(
                    f"delete from {relation} where file_key in ({','.join(map(str, gone))})"
                )
            for key in wanted.keys() - loaded:
                for batch in pq.ParquetFile(wanted[key], pre_buffer=False).iter_batches(BATCH_ROWS):
                    rows = pa.table(batch).append_column("file_key", pa.repeat(key, len(batch)))
                    self.append(relation, rows)
            keys = " ".join(map(str, wanted))
            self.execute(f"comment on table {relation} is '{keys}'; analyze {relation}")
        return relation

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.execute("begin")
        try:
            yield
        except BaseException:
            if not self._driver.closed:
                self.execute("rollback")
            raise
        self.execute("commit")

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        address = psycopg2.extensions.make_dsn(**self._options)
        with self._translated(), adbc.connect(address) as reader, reader.cursor() as cursor:
            for setting in _SESSION.split(";"):
                cursor.execute(setting)
            cursor.execute(sql)
            yield from cursor.fetch_record_batch()

    def matches(self, expression: str, pattern: str) -> str:
        return f"{expression} ~ {self.literal(pattern)}"

    def dbt_target(self) -> dict[str, Any]:
        # The driver fills in what the URL leaves out, and dbt must reach the same server.
        with self._translated():
            info = self._driver.info
        return {
            "type": "postgres",
            **{name: own for name, own in self._options.items() if name not in _VARIABLES},
            "host": info.host,
            "port": info.port,
            "user": info.user,
            "dbname": info.dbname,
            "password": self._options.get("password", os.environ.get("PGPASSWORD", "")),
            "connect_timeout": int(self._options["connect_timeout"]),
            "keepalives_idle": 30,
            "retries": 0,
            "threads": 2,
        }

    def dbt_environment(self) -> dict[str, str]:
        return {_VARIABLES[name]: own for name, own in self._options.items() if name in _VARIABLES}

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        # The server's lock covers runs on other machines; the file's covers the work folder.
        with super().exclusive():
            key = key_of(self.results)
            if not self.execute(f"select pg_try_advisory_lock({key})").rows[0][0]:
                progress.say("Waiting for another run to finish")
                self.execute(f"select pg_advisory_lock({key})")
            yield

"""Spark: the cluster does the work, and the driver sees only statistics."""

import atexit
import os
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyspark
from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from measurement.config.base import expand
from measurement.config.project import Project
from measurement.errors import InputError, WarehouseError
from measurement.privacy import without_cells
from measurement.warehouse.base import Answer, Storage, Warehouse, storage_of
from measurement.warehouse.by_unit import Mergeable, any_rows, fold, merge, whole_units

_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.driver.extraJavaOptions": "-Dderby.stream.error.file=.measure/derby.log",
}
# The generated SQL is written for these, so they are not the user's to change.
_REQUIRED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.sources.default": "parquet",
}
_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.master.rest.enabled": "false",
    "spark.sql.shuffle.partitions": "16",
}
_GONE = re.compile("stopped SparkContext|SparkContext was shut down|JAVA_GATEWAY_EXITED")
_LOCKS_FOR_LIFE: list[object] = []


@contextmanager
def _translated() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # PySpark doubts the version of pandas, which these calls do not use.
            warnings.simplefilter("ignore", FutureWarning)
            yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        cause = getattr(error, "java_exception", None) or error
        if isinstance(error, ConnectionError | Py4JNetworkError) or _GONE.search(str(cause)):
            raise WarehouseError(
                "Spark is not running, or its cluster cannot be reached. Check warehouse.spark, "
                "and that Java 17 or later is installed. Published results are unchanged."
            ) from None
        lines = str(cause).strip().splitlines() or ["the cluster did not answer"]
        # A failure in an executor's Python ends with its cause; others begin with it.
        message = lines[-1] if "Traceback" in str(cause) else lines[0].split(" SQLSTATE")[0]
        raise WarehouseError(f"Spark: {without_cells(message)}") from None


def _stop() -> None:
    with suppress(Py4JError, ConnectionError):
        if session := SparkSession.getActiveSession():
            session.stop()


def _on_executors[Statistic: Mergeable](
    rows: DataFrame, summarise: Callable[[Iterable[pa.RecordBatch]], Statistic | None]
) -> Statistic | None:
    def on_executor(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if (statistic := summarise(batches)) is not None:
            yield pa.record_batch({"statistic": [pickle.dumps(statistic)]})

    parts = rows.mapInArrow(on_executor, "statistic binary").collect()
    return merge(pickle.loads(part.statistic) for part in parts)


class Spark(Warehouse):
    name = "spark"
    text = "string"
    table_options = "using parquet"
    # Its plain tables cannot delete rows, but can drop a partition.
    by_run_options = "partitioned by (run_id)"

    def __init__(self, project: Project, master: str) -> None:
        super().__init__(project)
        settings = project.config.warehouse
        own = {
            k: expand(v, f"warehouse.spark_config.{k}") for k, v in settings.spark_config.items()
        }
        if settings.memory_limit:
            raise InputError("warehouse.memory_limit is for DuckDB. Set Spark's in `spark_config`.")
        if fixed := own.keys() & _REQUIRED.keys():
            raise InputError(f"warehouse.spark_config: {min(fixed)} cannot be changed. Remove it.")
        self._master, self._local = master, master.startswith("local")
        self._config = _DEFAULTS | (_LOCAL if self._local else {}) | own | _REQUIRED
        self._session: SparkSession | None = None

    @property
    def session(self) -> SparkSession:
        if self._session is None:
            if self._local:
                os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
                os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
                os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            # These loggers repeat each error, with its stack.
            for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
                PySparkLogger.getLogger(logger).disabled = True
            self._keep_embedded_metastore()
            builder = SparkSession.builder.master(self._master).appName("causal-measurement")
            # With no metastore configured, Spark keeps its catalog where the JVM started.
            with chdir(self.project.work_folder.parent), _translated():
                self._session = (
                    builder.config(map=dict(self._config)).enableHiveSupport().getOrCreate()
                )
            # Left to the JVM's own shutdown, a cluster can print a stack as it goes.
            atexit.unregister(_stop)
            atexit.register(_stop)
        return self._session

    def close(self) -> None:
        """The session lives as long as the process, since a JVM cannot let go of its metastore."""
        if self._session:
            self._keep_embedded_metastore()

    def _keep_embedded_metastore(self) -> None:
        """It admits one process, so others must wait for this one to exit."""
        if (self.project.folder / "metastore_db").exists():
            _LOCKS_FOR_LIFE.append(self._take_lock())

    @_translated()
    def execute(self, sql: str) -> Answer:
        frame = self.session.sql(sql)
        if not frame.columns:
            return Answer([], [])
        # Through Arrow, since `collect` would put timestamps in the machine's time zone.
        table = frame.toDF(*map(str, range(len(frame.columns)))).toArrow()
        cells = [
            (
                each.cast(pa.timestamp("us")) if pa.types.is_timestamp(each.type) else each
            ).to_pylist()
            for each in table.columns
        ]
        return Answer(frame.columns, list(zip(*cells, strict=True)))

    @_translated()
    def table(self, sql: str) -> pa.Table:
        return self.session.sql(sql).toArrow()

    @_translated()
    def read_only(self, sql: str) -> Answer:
        parser = self.session._jsparkSession.sessionState().sqlParser()
        if sql.split(maxsplit=1)[0].lower() not in ("show", "describe", "desc"):
            parser.parseQuery(sql.rstrip("; \n"))
        return self.execute(sql)

    @_translated()
    def columns(self, relation: str) -> dict[str, Storage] | None:
        try:
            types = self.session.sql(f"select * from {relation}").dtypes
        except AnalysisException as error:
            if error.getCondition() in ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND"):
                return None
            raise
        return {
            name: "instant" if kind == "timestamp" else storage_of(kind) for name, kind in types
        }

    def _frame(self, rows: pa.Table) -> DataFrame:
        # One file, so that the rows appear all at once.
        return self.session.createDataFrame(rows).coalesce(1)

    @_translated()
    def append(self, relation: str, rows: pa.Table) -> None:
        self._frame(rows.select(self.session.table(relation).columns)).write.insertInto(relation)

    @_translated()
    def replace_table(self, relation: str, rows: pa.Table) -> None:
        self.drop_table(relation)
        self._frame(rows).write.saveAsTable(relation)

    def create_view(self, relation: str, select: str, comments: dict[str, str]) -> None:
        columns = ", ".join(
            f"{name} comment {self.literal(text)}" for name, text in comments.items()
        )
        self.execute(f"create or replace view {relation} ({columns}) as {select}")

    def _folder(self, name: str) -> tuple[Any, Any]:
        """A folder under the marts' own, with its file system."""
        home = self.session.catalog.getDatabase(self.marts).locationUri
        folder = self._path(f"{home}/{name}")
        return folder, folder.getFileSystem(
            self.session._jsparkSession.sessionState().newHadoopConf()
        )

    def _path(self, address: str) -> Any:
        jvm: Any = self.session._jvm
        return jvm.org.apache.hadoop.fs.Path(jvm.java.net.URI(address))

    @_translated()
    def land(self, name: str, files: Sequence[Path]) -> str:
        """Copies the files to the cluster's storage. A file's name is a hash of what it holds."""
        folder, storage = self._folder(f"{name}_parts")
        storage.mkdirs(folder)
        wanted = {file.name: file for file in files}
        for status in storage.listStatus(folder):
            if not wanted.pop(status.getPath().getName(), None):
                storage.delete(status.getPath(), True)
        draft = folder.suffix("/_draft")
        for part, file in wanted.items():
            storage.copyFromLocalFile(False, True, self._path(file.as_uri()), draft)
            storage.rename(draft, folder.suffix(f"/{part}"))
        relation = f"{self.marts}.{name}"
        self.drop_table(relation)
        self.execute(f"create table {relation} using parquet location {self.literal(str(folder))}")
        return relation

    @_translated()
    def map_units[Statistic: Mergeable](
        self, sql: str, summarise: Callable[[pa.Table], Statistic]
    ) -> Statistic | None:
        return _on_executors(self._grouped(sql), lambda batches: fold(batches, summarise))

    @_translated()
    def map_rows[Statistic: Mergeable](
        self, sql: str, summarise: Callable[[pa.Table], Statistic]
    ) -> Statistic | None:
        return _on_executors(
            self.session.sql(sql), lambda rows: merge(map(summarise, any_rows(rows)))
        )

    def _grouped(self, sql: str) -> DataFrame:
        return self.session.sql(sql).repartition("unit_id").sortWithinPartitions("unit_id")

    @_translated()
    def append_units(self, relation: str, sql: str, make: Callable[[pa.Table], pa.Table]) -> None:
        schema = self.session.table(relation).schema
        types = to_arrow_schema(schema, timezone="UTC")

        def on_executor(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for units in whole_units(batches):
                yield from make(units).select(types.names).cast(types).to_batches()

        self._grouped(sql).mapInArrow(on_executor, schema).write.insertInto(relation)

    def keep_runs(self, relation: str, run_ids: Sequence[str]) -> None:
        for (partition,) in self.execute(f"show partitions {relation}").rows:
            if (run_id := partition.removeprefix("run_id=")) not in run_ids:
                self.execute(
                    f"alter table {relation} drop partition (run_id = {self.literal(run_id)})"
                )

    def quote(self, identifier: str) -> str:
        return "`" + identifier.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def matches(self, expression: str, pattern: str) -> str:
        return f"{expression} rlike {self.literal(pattern)}"

    def dbt_target(self) -> dict[str, Any]:
        return {"type": "spark", "method": "session", "host": "unused", "threads": 2}

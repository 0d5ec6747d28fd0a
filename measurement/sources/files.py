"""Gets a source's files into the warehouse, converting only those that have changed."""

import csv
import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from measurement import progress
from measurement.config.base import expand
from measurement.config.project import Project, digest, key_of
from measurement.errors import InputError, WarehouseError
from measurement.privacy import private
from measurement.sources.columns import Wanted
from measurement.sources.conversion import Conversion
from measurement.version import code_version
from measurement.warehouse.duckdb import UNORDERED, connect, engine_settings


def find_files(project: Project, name: str) -> list[Path]:
    pattern = expand(str(project.config.sources[name].file), f"sources.{name}.file")
    exact = project.folder / Path(pattern).expanduser()
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=project.folder, recursive=True)
    files = [exact] if exact.is_file() else [project.folder / match for match in sorted(matches)]
    if not (files := [file for file in files if file.is_file()]):
        shown = project.config.sources[name].file
        raise InputError(f"No file matches {shown!r} in {project.folder}. Correct its `file`.")
    return files


def converted(
    project: Project, name: str, files: Sequence[Path], wanted: Sequence[Wanted], *, afresh: bool
) -> tuple[list[Path], list[str]]:
    """The files as typed Parquet, and the first one's own headers."""
    source = project.config.sources[name]
    cache = project.work_folder / "files" / f"{key_of(name):x}"
    cache.mkdir(parents=True, exist_ok=True)
    recipe = [
        code_version(),
        source.role,
        source.encoding,
        source.decimal,
        source.date_order,
        wanted,
    ]
    parts: list[Path] = []
    headers: list[str] = []
    # Reading a file needs little memory, whatever the warehouse may use.
    with connect(
        ":memory:", engine_settings(project) | UNORDERED | {"memory_limit": "500MB"}
    ) as engine:
        for file in files:
            status = file.stat()
            stamp = [file, status.st_size, status.st_mtime_ns, status.st_ctime_ns, recipe]
            parts.append(part := cache / f"{digest(stamp)}.parquet")
            is_kept = not afresh and _is_whole(part)
            if headers and is_kept:
                continue
            with explained(file, source.encoding):
                conversion = Conversion(engine, file, source, wanted)
                headers = headers or conversion.headers
                if not is_kept:
                    progress.say(f"Reading {file.name}")
                    conversion.write(draft := cache / "draft.parquet")
                    draft.replace(part)
    for outdated in set(cache.iterdir()) - set(parts):
        outdated.unlink()
    # A file with no rows cannot show its columns' types.
    filled = {
        part: file
        for part, file in zip(parts, files, strict=True)
        if pq.read_metadata(part).num_rows
    }
    _require_same_columns(list(filled.values()), list(filled), wanted)
    return list(filled) or parts[:1], headers


def _is_whole(part: Path) -> bool:
    try:
        pq.read_metadata(part)
    except OSError, pa.ArrowException:
        return False
    return True


@contextmanager
def explained(file: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{file.name} is not Parquet, nor CSV in {encoding}. Save it as UTF-8 CSV, or set the "
            "source's `encoding` (for `measure init`, --encoding), for example to cp1252 or utf-16."
        ) from None
    except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
        raise WarehouseError(f"{file.name} could not be converted: {error}") from None
    except (OSError, csv.Error, pa.ArrowException, duckdb.Error) as error:
        public = f"{file.name} cannot be read; it may be incomplete."
        raise InputError(private(public, f"{public} {str(error).splitlines()[0]}")) from None


def _require_same_columns(
    files: Sequence[Path], parts: Sequence[Path], wanted: Sequence[Wanted]
) -> None:
    types = [{each.name: each.type for each in pq.read_schema(part)} for part in parts]
    for file, own in zip(files, types, strict=True):
        for column in wanted:
            if own.get(column.field) != types[0].get(column.field):
                raise InputError(
                    f"{files[0].name} and {file.name} differ in the column {column.header!r}: one "
                    "lacks it, or has text where the other has numbers. Make them two sources."
                )

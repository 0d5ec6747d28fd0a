"""Reads measurement.yml, and reports every problem with its line."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from measurement.config.base import Settings
from measurement.config.project import Config, Project
from measurement.errors import InputError, suggest
from measurement.studies.common.drafts import TODO

FILE_NAME = "measurement.yml"
# Without one of these keys, the rest of an entry can still be checked.
_SEPARABLE = {
    (key,)
    for key in """owner waivers timezone confidence false_alarm_budget max_missing_share
    max_silent_days micros allocation window_days pre_days segments covariates""".split()
}
_FILL_IN = "Fill this in."
_MERGE = "tag:yaml.org,2002:merge"
_EMPTY = "tag:yaml.org,2002:null"


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that arms named `off`, `no` or `07` keep their spelling."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_MERGE, _EMPTY)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


type Fault = tuple[Sequence[str | int], str]


@dataclass(frozen=True)
class Reading:
    """`project` has whatever could be understood, so that its data can be checked too."""

    project: Project | None
    faults: list[Fault]
    tree: yaml.Node | None
    # The document, before anything was left out of it.
    written: Any

    def error(self, more: Iterable[Fault] = ()) -> InputError:
        return InputError(self.describe([*self.faults, *more]))

    def describe(self, faults: Iterable[Fault]) -> str:
        placed = sorted(
            ((_line(self.tree, path), path, text) for path, text in faults), key=lambda e: e[0]
        )
        lines = (
            f"{FILE_NAME}, line {n}, {'.'.join(map(str, path)) or 'top'}: {text}"
            for n, path, text in placed
        )
        return "\n".join(dict.fromkeys(lines))


def load_project(folder: Path | str) -> Project:
    reading = read_project(folder)
    if reading.faults or not reading.project:
        raise reading.error()
    return reading.project


def read_project(folder: Path | str) -> Reading:
    path = Path(folder).resolve() / FILE_NAME
    if not path.is_file():
        raise InputError(
            f"There is no {FILE_NAME} in {path.parent}. Run `measure init`, or give --project DIR."
        )
    try:
        loader = _TextLoader(path.read_bytes())
        tree = loader.get_single_node()
        document = loader.construct_document(tree) if tree else None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{FILE_NAME}, line {line}: invalid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{FILE_NAME} is not readable text. Save it as UTF-8.") from None
    config, faults = _understood(deepcopy(document or {}))
    unfilled = list(_unfilled(tree, ()))
    # Other complaints of a TODO only follow from it.
    faults = [(at, text) for at, text in faults if tuple(at) not in unfilled or _FILL_IN in text]
    faults += [(at, _FILL_IN) for at in unfilled if at not in {tuple(each) for each, _ in faults}]
    return Reading(Project(path.parent, config) if config else None, faults, tree, document)


def _understood(document: Any) -> tuple[Config | None, list[Fault]]:
    """Leaves out each faulty key, or else its entry, until what is left can be understood."""
    faults: list[Fault] = []
    # Words of a problem that only follows from what was left out.
    dropped: set[str] = set()
    gone: list[tuple[str | int, ...]] = []
    while True:
        config, unknown = None, set()
        try:
            config = Config.model_validate(document)
        except ValidationError as error:
            found: list[Fault] = [(each["loc"], _explain(each)) for each in error.errors()]
            unknown = {e["loc"] for e in error.errors() if e["type"] == "extra_forbidden"}
        else:
            found = list(config.problems())
        faults += [
            (path, text)
            for path, text in found
            if not gone or (len(path) > 1 and not any(each in text for each in dropped))
            if tuple(path[:3]) not in gone
        ]
        if not found:
            return config, faults
        before = len(gone)
        for path in dict.fromkeys(tuple(path) for path, _ in found):
            depth = None if path in unknown else 3 if path[2:3] in _SEPARABLE else 2
            gone += [path[:depth]] * _remove(document, path[:depth])
            if len(path) > 1 and depth == 2 and path[0] in ("sources", "metrics", "owners"):
                dropped.add("needs a source" if path[0] == "sources" else repr(path[1]))
        if len(gone) == before:
            return None, faults


def _unfilled(node: yaml.Node | None, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(node, yaml.MappingNode) and len(path) < 5:
        for key, value in node.value:
            yield from _unfilled(value, (*path, str(key.value)))
    elif node and any(each.value == TODO for each in _items(node)):
        yield path


def _items(node: yaml.Node) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _remove(document: Any, path: Sequence[str | int]) -> bool:
    if not isinstance(document, dict) or not path or path[0] not in document:
        return False
    if len(path) > 1:
        return _remove(document[path[0]], path[1:])
    del document[path[0]]
    return True


def _explain(fault: ErrorDetails) -> str:
    if fault["input"] == TODO and fault["type"] != "extra_forbidden":
        return _FILL_IN + " Write the date as YYYY-MM-DD." * fault["type"].startswith("date_")
    match fault["type"]:
        case "extra_forbidden":
            key = str(fault["loc"][-1])
            models = [Settings]
            for model in models:
                models.extend(model.__subclasses__())
            known = {name for model in models for name in model.model_fields}
            if key not in known and (hint := suggest(key, known)).startswith("Did"):
                return f"Unknown key. {hint}"
            return "Unknown key here. Remove it, or check its indentation."
        case "missing":
            return "This key is required. Add it."
        case "model_type" | "dict_type":
            return "This should hold `key: value` pairs."
        case "value_error":
            return fault["msg"].removeprefix("Value error, ")
        case kind if kind.startswith("date_"):
            return "Write the date as YYYY-MM-DD."
    return fault["msg"] + "."


def _line(node: yaml.Node | None, path: Sequence[str | int]) -> int:
    line = 1
    for step in path:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    line, node = key.start_mark.line + 1, value
    return line

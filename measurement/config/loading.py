"""Reads measurement.yml, and reports every problem with its line."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from measurement.config.base import Settings
from measurement.config.project import Config, Project
from measurement.errors import InputError, suggest

FILE_NAME = "measurement.yml"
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


def load_project(folder: Path | str) -> Project:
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
    try:
        config = Config.model_validate(document or {})
    except ValidationError as error:
        faults = [(fault["loc"], _explain(fault)) for fault in error.errors()]
        raise _report(tree, faults) from None
    if problems := list(config.problems()):
        raise _report(tree, problems)
    return Project(path.parent, config)


def _explain(fault: ErrorDetails) -> str:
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


def _report(
    tree: yaml.Node | None, faults: Iterable[tuple[Sequence[str | int], str]]
) -> InputError:
    return InputError(
        "\n".join(
            f"{FILE_NAME}, line {_line(tree, path)}, {'.'.join(map(str, path)) or 'top'}: {message}"
            for path, message in faults
        )
    )


def _line(node: yaml.Node | None, path: Sequence[str | int]) -> int:
    line = 1
    for step in path:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    line, node = key.start_mark.line + 1, value
    return line

"""Reads and checks a config, without Spark."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from obligor.core.paths import is_address
from obligor.data.columns import assign_columns, hints, history_columns, history_hints, label_of
from obligor.data.readers.csv_layout import find_layout
from obligor.errors import ObligorError
from obligor.settings.base import validated
from obligor.settings.job import JobConfig
from obligor.settings.sources import Source
from obligor.workflows.registry import find_job


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """PyYAML would keep the last of two equal keys, and lose an exclusion without a word."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is set twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as failure:
        line = f", line {failure.problem_mark.line + 1}" if failure.problem_mark else ""
        raise ObligorError(f"{where}{line} is not valid YAML: {failure.problem}.") from None
    except (yaml.YAMLError, ValueError) as failure:
        raise ObligorError(f"{where} is not valid YAML: {str(failure).splitlines()[0]}.") from None


def _overridden(values: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    if isinstance(values, list) and keys[0].isdigit() and int(keys[0]) < len(values):
        at = int(keys[0])
        return [*values[:at], _overridden(values[at], keys[1:], value), *values[at + 1 :]]
    if not isinstance(values, Mapping):  # A source or an output that was given as just its path.
        values = {"path": values} if isinstance(values, str) else {}
    return {**values, keys[0]: _overridden(values.get(keys[0]), keys[1:], value)}


def load_config(conf: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> JobConfig:
    """`overrides` are `dotted.key=value`, with the value in YAML."""
    values: Any = conf
    where, folder = "The config", Path()
    if not isinstance(conf, Mapping):
        where, folder = str(conf), Path(conf).parent
        try:
            values = _parse(Path(conf).read_bytes(), where)
        except OSError as failure:
            raise ObligorError(f"{where} cannot be read: {failure.strerror}.") from None
    if not isinstance(values, Mapping):
        raise ObligorError(f"{where} is not a config. `obligor init income` writes an example.")
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise ObligorError(f"--set takes key=value, not {override!r}.")
        values = _overridden(values, key.strip().split("."), _parse(text, f"--set {key}"))
    try:
        job = find_job(values.get("job"))
    except ObligorError as unknown:
        raise ObligorError(f"{where}: job: {unknown}") from None
    stated = {name: value for name, value in values.items() if value is not None}
    return validated(job.config, stated | {"job": job.name}, where, {"folder": folder})


def check_columns(config: JobConfig) -> bool:
    """Checks the columns against the files' headers. False if only Spark can see some source."""
    needs = config.plan().needs(config.training_columns() + config.plan().generated())
    wanted = [needs.raw, *(hints(join, needs.raw) for join in config.joins)]
    headers = list(map(_header, (config.data, *config.joins), wanted))
    if None not in headers:
        assign_columns(needs.raw, config.data, config.joins, [each or [] for each in headers])
    for history, features in zip(config.histories, needs.long, strict=True):
        names = history_hints(
            history, history_columns(history, features, label_of(history, config.outcome()))
        )
        headers.append(_header(history, names))
        if headers[-1] is not None:
            assign_columns(names, history, [], [headers[-1]])
    return None not in headers


def _header(source: Source, wanted: Sequence[str]) -> list[str] | None:
    if (
        not source.path
        or is_address(source.path)
        or source.version is not None
        or source.found_format() == "excel"
    ):
        return None
    if source.found_format() == "delta":
        return _delta_header(Path(source.path))
    files = source.files()
    if source.found_format() == "csv":
        return find_layout(files[0], source.encoding, wanted).names
    import pyarrow as pa
    import pyarrow.parquet as pq

    partitions = [part.split("=")[0] for part in files[0].parent.parts if "=" in part]
    names = dict.fromkeys(partitions)
    for file in files[:100]:
        try:
            names |= dict.fromkeys(pq.read_schema(file).names)
        except (pa.ArrowException, OSError):
            raise ObligorError(f"{file} is not a whole Parquet file.") from None
    return list(names)


def _delta_header(table: Path) -> list[str] | None:
    """From the latest commits, if one of them set the schema."""
    for commit in sorted((table / "_delta_log").glob("[0-9]" * 20 + ".json"), reverse=True)[:20]:
        with commit.open(encoding="utf-8") as actions:
            for action in actions:
                if action.startswith('{"metaData"'):
                    schema = json.loads(json.loads(action)["metaData"]["schemaString"])
                    return [each["name"] for each in schema["fields"]]
    return None

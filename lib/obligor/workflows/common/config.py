"""Reads and checks a config, without Spark."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from obligor.core.paths import Remote, StoragePath, fetched, is_address
from obligor.data.columns import assign_columns, hints, history_columns, history_hints, label_of
from obligor.data.readers.faults import Faults
from obligor.data.readers.preview import preview
from obligor.errors import ObligorError
from obligor.settings.base import matches, validated
from obligor.settings.job import JobConfig
from obligor.workflows.registry import find_job


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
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
        index = int(keys[0])
        return [*values[:index], _overridden(values[index], keys[1:], value), *values[index + 1 :]]
    if not isinstance(values, Mapping):  # A source or an output that was given as just its path.
        values = {"path": values} if isinstance(values, str) else {}
    return {**values, keys[0]: _overridden(values.get(keys[0]), keys[1:], value)}


def load_config(conf: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> JobConfig:
    """`overrides` are `dotted.key=value`, with the value in YAML.

    A config at an address, such as s3a://..., is read through the running Spark session.
    """
    values: Any = conf
    where = "The config"
    folder: StoragePath = Path()
    if not isinstance(conf, Mapping):
        where = str(conf)
        file = Remote(where) if is_address(where) else Path(where)
        folder = file.parent
        try:
            with fetched(file) as local:
                values = _parse(local.read_bytes(), where)
        except OSError as failure:
            raise ObligorError(f"{where} cannot be read: {failure.strerror or failure}.") from None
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
    """Lists the faults that show in the files without Spark. False if only Spark sees a source."""
    plan = config.plan()
    needs = plan.needs(config.training_columns() + plan.generated())
    wanted = [needs.raw, *(hints(join, needs.raw) for join in config.joins)]
    for history, features in zip(config.histories, needs.long, strict=True):
        columns = history_columns(history, features, label_of(history, config.outcome()))
        wanted.append(history_hints(history, columns))
    sources = config.sources()
    joined = 1 + len(config.joins)
    headers: dict[int, list[str]] = {}
    with Faults() as faults:
        for index, source in enumerate(sources):
            with faults.noted():
                if header := preview(source, wanted[index], faults):
                    headers[index] = header
            if index >= joined and index in headers:
                with faults.noted():
                    assign_columns(wanted[index], source, [], [headers[index]])
        if headers.keys() >= set(range(joined)):
            tables = [headers[index] for index in range(joined)]
            with faults.noted():
                assign_columns(needs.raw, config.data, config.joins, tables)
            with faults.noted():
                _refuse_idle_patterns(config, tables)
    return len(headers) == len(sources)


def _refuse_idle_patterns(config: JobConfig, headers: Sequence[Sequence[str]]) -> None:
    prefixes = ["", *(join.prefix for join in config.joins)]
    known = [*config.derive, *config.plan().generated()]
    for prefix, header in zip(prefixes, headers, strict=True):
        known += [prefix + name for name in header]
    patterns = [name for name in config.features if "*" in name]
    idle = [pattern for pattern in patterns if not any(matches(name, [pattern]) for name in known)]
    if idle:
        raise ObligorError(f"features: no column matches {' or '.join(map(repr, idle))}.")

"""Which source gives each column that a job needs. Without Spark, for `obligor check`."""

from collections.abc import Mapping, Sequence

from obligor.data.readers.csv_layout import name_key
from obligor.errors import suggest
from obligor.settings.base import listed
from obligor.settings.expressions import columns_in
from obligor.settings.histories import Feature, History, Label
from obligor.settings.sources import Join, Source


def hints(join: Join, raw: Sequence[str]) -> list[str]:
    """The names that a joined file's header may hold."""
    return [
        *(join.key or {}).values(),
        join.as_of or "",
        *(name.removeprefix(join.prefix) for name in raw),
    ]


def assign_columns(
    raw: Sequence[str], main: Source, joins: Sequence[Join], headers: Sequence[Sequence[str]]
) -> list[dict[str, str]]:
    """For the main table and each join: the job's name for a column, and the source's own."""
    labels = [source.label for source in (main, *joins)]
    offered = [{name_key(name): name for name in headers[0]}]
    mistakes = []
    for join, header in zip(joins, headers[1:], strict=True):
        linking = [*(join.key or {}).values(), *filter(None, [join.as_of])]
        keys = set(map(name_key, linking))
        for key in linking:
            if name_key(key) not in map(name_key, header):
                mistakes.append(f"{join.label} has no column {key!r}.{suggest(key, header)}")
        others = [name for name in header if name_key(name) not in keys]
        offered.append({name_key(join.prefix + name.strip()): name for name in others})

    assigned: list[dict[str, str]] = [{} for _ in offered]
    for name in raw:
        key = name_key(name)
        homes = [index for index, names in enumerate(offered) if key in names]
        if not homes:
            known = [offer for names in offered for offer in names]
            mistakes.append(
                f"there is no column {name!r} in {' or '.join(labels)}.{suggest(name, known)}"
            )
        elif len(homes) > 1:
            both = " and ".join(labels[index] for index in homes)
            mistakes.append(f"column {name!r} is in both {both}. Give the join a `prefix`.")
        else:
            assigned[homes[0]][name] = offered[homes[0]][key]
    if mistakes:
        raise listed("The data", mistakes)
    return assigned


def history_columns(
    history: History, features: Mapping[str, Feature], label: Label | None
) -> list[str]:
    """Those that the features and the label read."""
    sql = [history.columns[feature.column] for feature in features.values()]
    sql += [label.days_past_due, label.charged_off] if label else []
    return list({name_key(name): name for text in sql for name in columns_in(text)}.values())


def history_hints(history: History, columns: Sequence[str]) -> list[str]:
    return [*(history.key or {}).values(), history.date, *columns]


def label_of(history: History, label: Label | None) -> Label | None:
    """The label, if it is built from this history."""
    return label if label and label.history in (None, history.title) else None

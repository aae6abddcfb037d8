"""Which source gives each column that a job needs. Needs no Spark, so `obligor check` uses it too."""

from collections.abc import Sequence

from obligor.data.csv_layout import name_key
from obligor.errors import suggest
from obligor.settings.base import listed
from obligor.settings.sources import Join, Source


def hints(join: Join, raw: Sequence[str]) -> list[str]:
    """The names that a joined file's header may hold."""
    return [*(join.key or {}).values(), *(name.removeprefix(join.prefix) for name in raw)]


def assign_columns(
    raw: Sequence[str], main: Source, joins: Sequence[Join], headers: Sequence[Sequence[str]]
) -> list[dict[str, str]]:
    """For the main table and each join: the job's name for a column, and the source's own."""
    labels = [each.label for each in (main, *joins)]
    offered = [{name_key(name): name for name in headers[0]}]
    mistakes = []
    for join, header in zip(joins, headers[1:], strict=True):
        keys = set(map(name_key, (join.key or {}).values()))
        for key in (join.key or {}).values():
            if name_key(key) not in map(name_key, header):
                mistakes.append(f"{join.label} has no key column {key!r}.{suggest(key, header)}")
        others = [name for name in header if name_key(name) not in keys]
        offered.append({name_key(join.prefix + name.strip()): name for name in others})

    needed: dict[str, str] = {}
    for name in (*raw, *(key for join in joins for key in join.key or ())):
        needed.setdefault(name_key(name), name)
    assigned: list[dict[str, str]] = [{} for _ in offered]
    for key, name in needed.items():
        homes = [place for place, names in enumerate(offered) if key in names]
        if not homes:
            known = [each for names in offered for each in names]
            mistakes.append(
                f"there is no column {name!r} in {' or '.join(labels)}.{suggest(name, known)}"
            )
        elif len(homes) > 1:
            both = " and ".join(labels[place] for place in homes)
            mistakes.append(f"column {name!r} is in both {both}. Give the join a `prefix`.")
        else:
            assigned[homes[0]][name] = offered[homes[0]][key]
    if mistakes:
        raise listed("The data", mistakes)
    return assigned

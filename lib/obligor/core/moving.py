"""Puts finished files in their place, on file systems that may not be able to rename a folder."""

from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from obligor.core.paths import Remote, StoragePath, children


def move(source: StoragePath, target: StoragePath, last: str | None = None) -> None:
    """Moves a file, or each file of a folder. It replaces only a file of the same name.

    A new local folder appears at once, if it can be renamed. Otherwise files arrive one by one in
    the order of their names, but for `last`, which can then mark the folder as whole.
    """
    if not source.is_dir():
        _replace_file(source, target)
        return
    if isinstance(source, Path) and not target.exists():
        with suppress(OSError):  # A volume may refuse, or a rival may just have made the target.
            source.rename(str(target))
            return
    target.mkdir(exist_ok=True)
    for child in sorted(children(source), key=lambda child: (child.name == last, child.name)):
        move(child, target / child.name)


def _replace_file(source: StoragePath, target: StoragePath) -> None:
    if isinstance(source, Path):
        source.replace(str(target))
    elif isinstance(target, Remote) and target.exists():
        # Hadoop renames onto no file. The old one waits beside its place, where nothing clears it.
        earlier = target.rename(target.parent / f".{target.name}.{token_hex(4)}")
        try:
            source.rename(target)
        except BaseException:
            earlier.rename(target)
            raise
        earlier.remove()
    else:
        source.rename(target)

"""What the metrics share: how they read a frame, and the help for their parameters."""

import inspect
from collections.abc import Callable, Sequence
from typing import TypeVar

from obligor.core.passes import Fit
from obligor.core.words import Words
from obligor.engine.any_frame import Frame, open_frame, schema_of, with_label
from obligor.engine.frames import require_numbers
from obligor.settings.base import Settings
from obligor.settings.docstrings import with_section

T = TypeVar("T")
Metric = TypeVar("Metric", bound=Callable[..., object])


def measure(frame: Frame, names: Sequence[str], fit: Fit[T], words: Words | None = None) -> T:
    """With `words`, the first column is a label that may be written in them."""
    schema = schema_of(frame)
    require_numbers(schema, names[1:] if words else names)
    with open_frame(frame, names, light=True) as table:
        return table.run(with_label(schema, names[0], words, fit) if words else fit)


def described_by(settings: type[Settings], **shared: str) -> Callable[[Metric], Metric]:
    """Writes a function's `Parameters` from the settings of the same names, and from `shared`."""
    texts = {name: str(field.description) for name, field in settings.model_fields.items()}
    texts |= {"frame": "A Spark or pandas DataFrame."} | shared

    def describe(metric: Metric) -> Metric:
        entries = {}
        for name, parameter in inspect.signature(metric).parameters.items():
            kind = (
                "DataFrame" if name == "frame" else inspect.formatannotation(parameter.annotation)
            )
            default = (
                "" if parameter.default is parameter.empty else f", default {parameter.default!r}"
            )
            entries[f"{name} : {kind}{default}"] = texts[name]
        metric.__doc__ = with_section(metric.__doc__, "Parameters", entries)
        return metric

    return describe

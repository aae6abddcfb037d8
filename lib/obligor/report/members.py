"""The sections on a segmented model: its segments, its competition and its members."""

from obligor.report.layout import PERCENT, Columns

SEGMENTS: Columns = {
    "segment": ("Segment", str),
    "rule": ("Rule", str),
    "share": ("Share", PERCENT),
    "model": ("Model", str),
}

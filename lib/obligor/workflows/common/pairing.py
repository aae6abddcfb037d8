"""Finds the rows that neither of two runs trained on, with both runs' scores beside each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.metrics.paired import ACTUAL, SIDES, both
from obligor.core.columns import ColumnBatch
from obligor.core.passes import through, total
from obligor.core.paths import StoragePath
from obligor.core.progress import log
from obligor.core.reserved import WEIGHT
from obligor.data.readers.listing import is_small
from obligor.data.readers.tables import ROW
from obligor.data.writers.target import ROW_NUMBER
from obligor.engine.frames import col, with_columns
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.runs.comparison import paired_summary
from obligor.runs.folder import SCORES, Run
from obligor.runs.scratch import scratch_folder
from obligor.runs.writing import as_json
from obligor.settings.base import validated
from obligor.settings.sources import Source
from obligor.workflows.common.batch import score_batch
from obligor.workflows.common.outcomes import monitor_of, read_later_rows
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT, read_scores
from obligor.workflows.common.scoring import needs_delta, saved_model

_TRAINED = "_obligor_trained"
_NEW_ROWS = "Name new rows with --data."


class NoCommonRows(ObligorError):
    """Other rows may still serve."""


def compare_on_rows(
    first: Run, second: Run, data: Any, spark: SparkSession | None, sources: Mapping[str, Any]
) -> dict[str, Any]:
    runs = first, second
    source = None if data is None else validated(Source, data, "The input")
    delta = any((run.path / SCORES / "_delta_log").exists() for run in runs)
    if source:
        delta = delta or any(needs_delta(run, source, _sources_of(run, sources)) for run in runs)
        for name in sources.keys() - {name for run in runs for name in _sources_of(run, sources)}:
            raise ObligorError(f"Neither run has a joined source {name!r}.")
    with (
        session_for(spark, delta, bool(source and is_small(source))) as session,
        translate_spark_errors("Comparing"),
    ):
        log.info("Pairing the runs' rows")
        pair = RunPair(session, first, second)
        if monitor_of(second).FOLLOWS_OWN_ROWS:
            return pair.on_open_loans(source, sources)
        return pair.on_new_rows(source, sources) if source else pair.on_test_rows()


def _sources_of(run: Run, sources: Mapping[str, Any]) -> dict[str, Any]:
    tables = {table["name"] for table in saved_model(run).preparation.tables}
    return {name: source for name, source in sources.items() if name in tables}


def _identifiers(run: Run) -> list[str]:
    """None for a run without a key."""
    inputs = saved_model(run).preparation
    return sorted(map(str.lower, inputs.identifiers)) if inputs.has_key else []


def _keys(names: Sequence[str]) -> list[Column]:
    """As text, since one file may hold as a number what another holds as text."""
    return [
        col(name).cast("string").alias(key)
        for name, key in zip(names, _key_aliases(names), strict=True)
    ]


def _key_aliases(names: Sequence[str]) -> list[str]:
    return [f"_obligor_key_{index}" for index in range(len(names))]


@dataclass(frozen=True)
class RunPair:
    spark: SparkSession
    first: Run
    second: Run

    @property
    def runs(self) -> dict[str, Run]:
        return dict(zip(SIDES, (self.first, self.second), strict=True))

    @property
    def outputs(self) -> tuple[str, ...]:
        return monitor_of(self.second).COMPARED

    @property
    def shared_key(self) -> list[str]:
        names = _identifiers(self.first)
        return names if names == _identifiers(self.second) else []

    @property
    def has_one_input(self) -> bool:
        """Told by the main table's version or time stamp, which a DataFrame lacks."""
        first, second = (run.results["inputs"][0] for run in self.runs.values())
        return first == second and bool(first.keys() & {"version", "modified"})

    def on_test_rows(self) -> dict[str, Any]:
        """By the saved scores, or else by scoring one run's test rows again with both models."""
        try:
            return self._on_saved_scores()
        except NoCommonRows:
            if self.has_one_input or not self.shared_key:
                raise
            for side, run in reversed(self.runs.items()):
                if source := _own_source(run):
                    try:
                        return self.on_new_rows(source, {}, tested_by=side)
                    except ObligorError as failure:
                        log.info("  not on the %s run's test rows: %s", side, failure)
            raise

    def _on_saved_scores(self) -> dict[str, Any]:
        """In-time rows chose and calibrated the model, so only test rows are untouched."""
        scores = []
        notes = []
        for side, run in self.runs.items():
            scores.append(self._tested(run).withColumnRenamed("actual", ACTUAL))
            if run.results.get("refit"):
                notes.append(
                    f"The {side} run was refitted on all its rows, so its scores here are those "
                    "from before the refit. Only new rows, named with --data, test the saved model."
                )
        if self.first.config["split"] != self.second.config["split"]:
            notes.append(
                "The runs were split differently, so each has test rows that are not here."
            )
        names = self._saved_key(scores, notes)
        rows = self._joined(scores, names)
        return self._measure(rows, "rows in both runs' test samples", notes, not self.has_one_input)

    def _tested(self, run: Run) -> DataFrame:
        return read_scores(self.spark, run).where(F.col("sample") == run.results["test_sample"])

    def _saved_key(self, scores: Sequence[DataFrame], notes: list[str]) -> list[str]:
        """The columns by which saved scores can be matched."""
        if key := self.shared_key:
            # A lifetime run keeps one row for each loan, without its month.
            return [name for name in key if name in map(str.lower, scores[0].columns)]
        sizes = {run.results["tables"]["waterfall"][0]["left"] for run in self.runs.values()}
        if len(sizes) > 1 or not all(ROW_NUMBER in frame.columns for frame in scores):
            raise ObligorError(
                f"The runs have no `key` in common, so their rows cannot be matched. {_NEW_ROWS}"
            )
        notes.append("The runs have no `key`, so rows were matched by their place in the input.")
        return [ROW_NUMBER]

    def on_new_rows(
        self, source: Source, sources: Mapping[str, Any], tested_by: str | None = None
    ) -> dict[str, Any]:
        """Both saved models score the source. With `tested_by`, only that run's test rows count."""
        notes: list[str] = []
        names = self.shared_key or [ROW]
        with scratch_folder(self.second.path.parent) as scratch:
            check_scratch(self.spark, scratch)
            scores = []
            for side, run in self.runs.items():
                (scratch / side).mkdir()
                scores.append(
                    self._score(side, source, _sources_of(run, sources), scratch / side, notes)
                )
            rows = self._joined(scores, names)
            basis = f"rows of {source.label} that neither run is known to have trained on"
            if tested_by:
                tested = self._tested(self.runs[tested_by]).select(*_keys(names))
                rows = rows.join(tested, _key_aliases(names), "left_semi")
                basis = f"rows of the {tested_by} run's test sample that neither run trained on"
            return self._measure(rows, basis, notes)

    def _score(
        self,
        side: str,
        source: Source,
        sources: Mapping[str, Any],
        scratch: StoragePath,
        notes: list[str],
    ) -> DataFrame:
        """With `_TRAINED`, which is 1 for a row that the saved model learned from."""
        run = self.runs[side]
        model = saved_model(run)
        if not self.shared_key:  # Rows are numbered only for a model that has no identifiers.
            model = replace(model, preparation=replace(model.preparation, identifiers=()))
        later = read_later_rows(self.spark, run, model, source, sources, scratch)
        own_key = _identifiers(run)
        can_tell = own_key and set(own_key) <= set(map(str.lower, later.inputs.frame.columns))
        carried = later.carried | ({} if self.shared_key else {ROW: col(ROW)})
        if can_tell:
            carried |= dict(zip(_key_aliases(own_key), _keys(own_key), strict=True))
        batch = score_batch(later.inputs, run, model, scratch, carried)
        notes += [f"For the {side} run, {fault.message}" for fault in batch.breaks]
        if not can_tell or not (run.path / SCORES).exists():
            cause = "its scores are gone" if can_tell else "there is no `key` to match them by"
            notes.append(f"Rows that the {side} run trained on could not be left out: {cause}.")
            return batch.frame
        trained = read_scores(self.spark, run)
        if not run.results.get("refit"):
            trained = trained.where(F.col("sample") != run.results["test_sample"])
        trained = trained.select(*_keys(own_key)).distinct().withColumn(_TRAINED, F.lit(1.0))
        return batch.frame.join(trained, _key_aliases(own_key), "left")

    def on_open_loans(self, source: Source | None, sources: Mapping[str, Any]) -> dict[str, Any]:
        """A lifetime model learns from every loan's past. Only what came later is a fair test."""
        is_open = F.col(self.outputs[0]).isNotNull()
        for run in self.runs.values():
            if not (run.path / SCORES).exists():
                raise ObligorError(
                    f"The scores of {run.path} are gone, and with them its forecasts."
                )
        scores = [read_scores(self.spark, run).where(is_open) for run in self.runs.values()]
        notes = []
        if self.first.results["as_of"] != self.second.results["as_of"]:
            notes.append(
                "The runs are of different months, so the loans' ageing is in the figures."
            )
        if not self.shared_key and (source or not self.has_one_input):
            raise ObligorError(
                "The runs have no `key` in common, so their loans cannot be matched."
            )
        names = self._saved_key(scores, notes)
        basis = "loans that are open in both runs"
        if source is None:
            notes.append("A test needs the loans' later outcomes. Name a later table with --data.")
            return self._measure(self._joined(scores, names), basis, notes)
        run = self.second
        with scratch_folder(run.path.parent) as scratch:
            check_scratch(self.spark, scratch)
            later = read_later_rows(
                self.spark, run, saved_model(run), source, _sources_of(run, sources), scratch
            )
            if later.why_no_outcomes:
                raise ObligorError(later.why_no_outcomes)
            outcomes = later.inputs.frame.groupBy(*_keys(names)).agg(
                F.max(later.carried[ACTUAL]).alias(ACTUAL)
            )
            rows = (
                self._joined(scores, names).drop(ACTUAL).join(outcomes, _key_aliases(names), "left")
            )
            return self._measure(rows, basis, notes)

    def _joined(self, scores: Sequence[DataFrame], names: Sequence[str]) -> DataFrame:
        """A line for each key that both have. The second run's outcome and weight are used."""
        sides = []
        for side, frame in zip(SIDES, scores, strict=True):
            read = [*self.outputs, ACTUAL, SAMPLE_WEIGHT, _TRAINED]
            absent = {name: F.lit(None) for name in read if name not in frame.columns}
            figures = (F.max(col(name).cast("double")).alias(f"{side}_{name}") for name in read)
            by_key = with_columns(frame, absent).groupBy(*_keys(names))
            sides.append(by_key.agg(F.count("*").alias(f"{side}_rows"), *figures))
        first, second = sides
        return with_columns(
            first.join(second, _key_aliases(names), "inner"),
            {
                ACTUAL: F.coalesce(*reversed(both(ACTUAL))),
                WEIGHT: F.coalesce(*reversed(both(SAMPLE_WEIGHT)), F.lit(1.0)),
            },
        )

    def _measure(
        self, rows: DataFrame, basis: str, notes: list[str], must_agree: bool = False
    ) -> dict[str, Any]:
        """`must_agree` is for rows whose outcomes are the only sign that they are the same rows."""
        selection = _Selection(self.outputs)
        names = (*self.outputs, ACTUAL, _TRAINED, "rows")
        read = [ACTUAL, WEIGHT, *(column for name in names for column in both(name))]
        with open_table(rows, read, light=True) as table:
            counts = table.run(total(selection.count))
            if not counts:
                raise NoCommonRows(f"There are no {basis}. {_NEW_ROWS}")
            if counts["disagreeing"] and must_agree:
                raise NoCommonRows(
                    f"The runs read different data, and their rows' outcomes differ. {_NEW_ROWS}"
                )
            left_out = [
                f"Left out: {count:,} {why}." for why, count in counts["left_out"].items() if count
            ]
            if not counts["rows"]:
                raise NoCommonRows(" ".join([f"There are no {basis}.", *left_out, _NEW_ROWS]))
            comparing = monitor_of(self.second).compare(self.first, self.second)
            figures = table.run(through(selection, comparing))
        notes = notes + left_out
        if counts["disagreeing"]:
            notes.append(
                f"The runs' outcomes differ in {counts['disagreeing']:,} rows. Both are judged by "
                "the second's."
            )
        if self.first.config.get("points") != self.second.config.get("points"):
            notes.append(
                "The runs' `points` settings differ, and that is in the difference in points."
            )
        sizes = {name: counts[name] for name in ("rows", "rows_with_outcome")}
        summary = paired_summary(basis, as_json(sizes | figures))
        return as_json({"summary": summary, **sizes, **figures, "notes": notes})


def _own_source(run: Run) -> Source | None:
    """The run's own main table, if it can be read again."""
    stated = run.config["data"]
    version = run.results["inputs"][0].get("version")
    try:
        return validated(Source, stated | {"version": version}, "data")
    except ObligorError:  # It has gone, or was a DataFrame.
        return None


@dataclass(frozen=True)
class _Selection:
    """A view of the joined lines that are one row each, new to both runs and scored by both."""

    outputs: tuple[str, ...]

    def _left_out(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        """Each line under the first cause that holds."""

        def numbers(*names: str) -> np.ndarray:
            return np.array([rows.number(column) for name in names for column in both(name)])

        trained = (numbers(_TRAINED) == 1).any(axis=0)
        repeated = ~trained & (numbers("rows") > 1).any(axis=0)
        unscored = ~trained & ~repeated & np.isnan(numbers(*self.outputs)).any(axis=0)
        return {
            "that a run trained on": trained,
            "keys that have several rows, which cannot be paired": repeated,
            "that a run could not score": unscored,
        }

    def __call__(self, rows: ColumnBatch) -> ColumnBatch:
        is_left_out = np.any(list(self._left_out(rows).values()), axis=0)
        return rows.take(~is_left_out & (rows.number(WEIGHT) > 0))

    def count(self, rows: ColumnBatch) -> dict[str, Any]:
        kept = self(rows)
        first, second = map(kept.number, both(ACTUAL))
        return {
            "rows": len(kept),
            "rows_with_outcome": np.count_nonzero(~np.isnan(kept.number(ACTUAL))),
            "disagreeing": np.count_nonzero(np.abs(second - first) > 0),
            "left_out": {why: lines.sum() for why, lines in self._left_out(rows).items()},
        }

"""A run's model on a pandas frame, with no Spark session and no JVM."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from obligor.core.columns import ColumnBatch
from obligor.core.sql import cases
from obligor.data.scoring_inputs import REASON
from obligor.errors import ObligorError, suggest
from obligor.export.expressions import translated
from obligor.export.query import Query
from obligor.runs.folder import Run, load_run
from obligor.settings.expressions import columns_in, trace
from obligor.workflows.common.model import EnsembleModel, ScoringModel
from obligor.workflows.common.scoring import saved_model


@dataclass(frozen=True)
class LocalModel:
    """Derived columns and `unscorable` rules are worked out by DuckDB."""

    model: ScoringModel

    @property
    def _needs(self) -> tuple[list[str], dict[str, str]]:
        preparation = self.model.preparation
        in_rules = [name for sql in preparation.unscorable.values() for name in columns_in(sql)]
        return trace([*preparation.features, *in_rules], preparation.plan["derive"])

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that `predict` needs, with any joined ones and history features, by kind."""
        kinds = {name.lower(): kind for name, kind in self.model.preparation.raw_kinds.items()}
        return {name: kinds.get(name.lower(), "number") for name in self._needs[0]}

    def predict(self, rows: pd.DataFrame, accept: bool = False) -> pd.DataFrame:
        """Many rows in other units than training's are refused, unless `accept` is set."""
        preparation, spelled = self.model.preparation, {str(name).lower(): name for name in rows}
        given = {}
        for name, kind in self.inputs.items():
            if name.lower() not in spelled:
                raise ObligorError(f"There is no column {name!r}.{suggest(name, map(str, rows))}")
            convert = {"number": pd.to_numeric, "date": pd.to_datetime}.get(kind, lambda each: each)
            try:
                given[name] = pa.array(convert(rows[spelled[name.lower()]]), from_pandas=True)
            except (ValueError, TypeError):
                raise ObligorError(f"Column {name!r} must hold {kind}s.") from None

        query, made = Query("duckdb", "input"), dict[str, str]()
        for name, sql in self._needs[1].items():
            (made[name.lower()],) = query.add([translated(query, sql, made)])
        rules = [
            (translated(query, sql, made), query.text(name))
            for name, sql in preparation.unscorable.items()
        ]
        (reason,) = query.add([f"CAST({cases(rules)} AS TEXT)"])
        features = {
            name: made.get(name.lower()) or query.quoted(name) for name in preparation.features
        }
        for name in (name for name, kind in preparation.features.items() if kind == "date"):
            features[name] = f"CAST({features[name]} AS DATE) - DATE '1970-01-01'"
        with duckdb.connect() as database:
            database.register("input", pa.table(given))
            table = pa.table(database.sql(query.select([], features | {REASON: reason})).arrow())

        block, reasons = (
            ColumnBatch.of({name: table[name] for name in features}),
            table[REASON].to_pandas(),
        )
        if not accept:
            self.model.input_baseline.only(features).guard(block)
        if not preparation.scores_blank_rows:
            blank = [
                block.text(name).among([""]) if kind == "text" else np.isnan(block.number(name))
                for name, kind in preparation.features.items()
            ]
            reasons = reasons.mask(reasons.isna() & np.all(blank, axis=0), "no attributes")
        scores = pd.DataFrame({REASON: np.full(len(rows), None)} | self.model.score(block))
        reasons = reasons.combine_first(scores.pop(REASON))
        scores = scores.mask(reasons.notna(), axis=0).assign(**{REASON: reasons})
        return scores[list(self.model.outputs)].set_axis(rows.index)


def load_model(run: str | Path | Run, challenger: str | None = None) -> LocalModel:
    found = load_run(run)
    model = saved_model(found, challenger)
    ensemble = model.ensemble if isinstance(model, EnsembleModel) else None
    if ensemble and any(ensemble.members[at].model is None for at in ensemble.in_use()):
        raise ObligorError(
            "This run's model has a Spark ML regressor in it, so it needs Spark to score."
        )
    return LocalModel(model)

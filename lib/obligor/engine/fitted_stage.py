"""The model that every estimator's fit gives: plain data that scores rows with NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
from pyspark.ml import Model
from pyspark.sql import types as T

from obligor import plots
from obligor.algorithms.preprocessing.design import Inputs
from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.core.stored import stored
from obligor.engine.any_frame import Frame, SameFrame, open_frame, pandas_batch, schema_of
from obligor.engine.frames import field, kinds, refuse_clashes, require_numbers
from obligor.engine.scoring import with_outputs
from obligor.engine.stage import Stage
from obligor.engine.table import Derivation
from obligor.errors import ObligorError
from obligor.settings.columns import OUTPUT_SETTINGS

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyspark.ml._typing import ParamMap


@stored("stage")
@dataclass(frozen=True)
class Learned:
    inputs: Inputs
    fitted: Any
    kinds: dict[str, str]
    vectors: dict[str, tuple[str, ...]]
    rows: int
    excluded: dict[str, int]


class FittedStage(Stage, Model):
    _learned: Learned

    def _state(self) -> Learned:
        return self._learned

    def _restore(self, state: Learned) -> None:
        self._learned = state

    def _check_change(self, name: str, value: object) -> None:
        if name not in OUTPUT_SETTINGS and value != self.getOrDefault(name):
            raise ObligorError(
                f"{type(self).__name__} is already fitted, so {name!r} cannot change. Set it on "
                "the estimator and fit again."
            )

    @property
    def training_rows(self) -> int:
        """The number of rows that were learned from."""
        return self._learned.rows

    @property
    def excluded_rows(self) -> dict[str, int]:
        """The rows that were not learned from, by cause."""
        return self._learned.excluded

    @property
    def summary(self) -> pd.DataFrame:
        """The model as a table, which is also what a notebook shows of it."""
        return self._learned.fitted.summary()

    @property
    def dropped(self) -> dict[str, str]:
        """The columns left out of the model, each with the reason."""
        return self._learned.fitted.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        """What a validator must know, such as that rows were sampled."""
        return self._learned.fitted.notes

    def _repr_html_(self) -> str:
        title = f"<p><b>{type(self).__name__}</b>, fitted on {self.training_rows:,} rows</p>"
        return title + self.summary.to_html(na_rep="", max_rows=200)  # A curve may have millions.

    def plot(self) -> "Figure":
        """Draws the model. The class's description says what the chart shows.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and `savefig` writes it. pyplot's own figures are left alone.

        Examples
        --------
        >>> from obligor import datasets, models
        >>> scorecard = models.Scorecard(features_col=["bureau", "home"], label_col="bad")
        >>> figure = scorecard.fit(datasets.make_loans()).plot()
        >>> [axes.get_title("left") for axes in figure.axes]
        ['bureau', 'home']
        """
        return plots.drawn(self._draw)

    def _draw(self, figure: "Figure") -> None:
        raise NotImplementedError

    def transform(self, dataset: SameFrame, params: "ParamMap | None" = None) -> SameFrame:
        """Adds the model's outputs to a frame.

        Parameters
        ----------
        dataset : Spark or pandas DataFrame
            Has the features. A pandas frame needs no Spark session.
        params : dict, optional
            Params that override the model's own, for this call.

        Returns
        -------
        DataFrame
            Of the same kind, with every row and column of `dataset`.

        Examples
        --------
        >>> from obligor import datasets, models
        >>> loans = datasets.make_loans()
        >>> model = models.LogisticRegression(features_col=["bureau"], label_col="bad").fit(loans)
        >>> list(model.transform(loans[["id", "bureau"]]))
        ['id', 'bureau', 'rawPrediction', 'probability', 'prediction', 'pd']
        """
        return super().transform(dataset, params)  # type: ignore[return-value]

    def _columns_read(self, frame: Frame) -> Sequence[str]:
        """The features, each checked to hold what it did in training."""
        learned = self._learned
        schema = schema_of(frame)
        if not learned.vectors:
            require_numbers(schema, learned.inputs.numbers)
        for name, kind in kinds(schema, learned.vectors or learned.inputs.numbers).items():
            trained = learned.kinds[name]
            if kind != trained and field(schema, name).dataType != T.NullType():
                raise ObligorError(f"Column {name!r} must hold {trained}s, as it did in training.")
        return list(learned.vectors or learned.inputs.names)

    def _further_numbers(self) -> list[str]:
        """The columns of numbers that scoring reads besides the features."""
        return []

    def _further_texts(self) -> list[str]:
        return []

    def _scoring_columns(self, frame: Frame) -> list[str]:
        numbers = self._further_numbers()
        require_numbers(schema_of(frame), numbers)
        return list(dict.fromkeys([*self._columns_read(frame), *numbers, *self._further_texts()]))

    def _batch(self, rows: pd.DataFrame) -> ColumnBatch:
        return pandas_batch(rows, self._scoring_columns(rows), self._learned.vectors)

    def _with_outputs(
        self, frame: Frame, derivation: Derivation, outputs: Mapping[str, T.DataType]
    ) -> Frame:
        if isinstance(frame, pd.DataFrame):
            refuse_clashes(schema_of(frame), outputs)
            return frame.assign(**derivation(self._batch(frame)))
        read = self._scoring_columns(frame)
        return with_outputs(frame, read, derivation, outputs, self._learned.vectors)

    def count_unseen(self, frame: Frame, numbers: bool = False) -> dict[str, int]:
        """Counts the rows whose category has no term of its own in the model.

        Parameters
        ----------
        frame : Spark or pandas DataFrame
            Has the features.
        numbers : bool
            Also count, in each numeric column, the blanks and special codes that training never
            saw. The model scores these as neutral.

        Returns
        -------
        dict
            The count for each text column, and for each numeric one that has any.

        Examples
        --------
        >>> from obligor import datasets, models
        >>> loans = datasets.make_loans()
        >>> model = models.LinearRegression(features_col=["home"], label_col="income").fit(loans)
        >>> model.count_unseen(loans[:3].assign(home=["rent", "boat", "OWN"]))
        {'home': 1}
        """
        inputs = self._learned.inputs
        if numbers:
            read = self._columns_read(frame)
            with open_frame(frame, read, vectors=self._learned.vectors) as table:
                return table.run(total(inputs.count_unseen)) or {}
        if not inputs.levels:
            return {}
        counts = total(Inputs((), inputs.levels).count_unseen)
        with open_frame(frame, list(inputs.levels)) as table:
            return table.run(counts) or {}

"""PMML's derived fields give what DuckDB gives for the same SQL."""

from itertools import product
from xml.etree.ElementTree import tostring

import duckdb
import pandas as pd
from numpy.testing import assert_array_equal
from pypmml import Model

from obligor.export.pmml_fields import Fields, element, reference, typed

DERIVE = {
    "sums": "-a + 2 * (b - 1)",
    "ratio": "a / nullif(b, 0)",
    "filled": "coalesce(a, b, 7) + abs(coalesce(ratio, -1))",
    "extremes": "least(a, b, 1) + 10 * greatest(a, b)",
    "chosen": "case when not (a > 0 and b > 0) then 1 when a in (2, 5) then 2 end",
    "tested": "if(a is not null and not b between 0 and 1 or a <> b, 1, 0)",
}


def test_derived_columns_agree_with_sql_where_values_are_missing_or_zero():
    fields = Fields({"a": "number", "b": "number"}, DERIVE | {"logged": "ln(a)"})
    outputs = [
        element(
            "OutputField",
            reference(fields.column(name)),
            name=name,
            feature="transformedValue",
            **typed(is_text=False),
        )
        for name in DERIVE
    ]
    constant = element("Attribute", element("True"), partialScore=0)
    model = element(
        "Scorecard",
        element("MiningSchema", *(element("MiningField", name=name) for name in fields.inputs)),
        element("Output", *outputs),
        element("LocalTransformations", *fields.derived.values()),
        element("Characteristics", element("Characteristic", constant)),
        functionName="regression",
        useReasonCodes="false",
    )
    dictionary = element("DataDictionary", *fields.inputs.values())
    document = element("PMML", element("Header"), dictionary, model, version="4.4")
    rows = pd.DataFrame(product([None, -1.0, 0.0, 2.0], repeat=2), columns=["a", "b"])
    listed = ", ".join(f"{sql} AS {name}" for name, sql in DERIVE.items())
    expected = duckdb.connect().register("t", rows).sql(f"SELECT {listed} FROM t").df()
    given = Model.fromString(tostring(document, "unicode")).predict(rows)
    assert_array_equal(given[list(DERIVE)].astype(float), expected.astype(float))
    assert (fields.column("logged"), fields.supplied) == ("logged", ["logged"])

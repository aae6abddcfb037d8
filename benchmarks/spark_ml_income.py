"""The income job's steps in Spark ML, on the simulated tables: spark-submit THIS CONF.

It joins, excludes, splits, treats, segments, fits four learners on all rows and in each segment,
chooses, scores and measures. It leaves out what would only slow it: key checks, transforms,
interactions, pruning, folds, blends, stability, intervals, most metrics and the report.
"""

import json
import sys
from functools import reduce
from pathlib import Path

import yaml
from pyspark.ml import Pipeline, feature, regression
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

FOLDER, CONFIG = Path(sys.argv[1]).parent, yaml.safe_load(Path(sys.argv[1]).read_text())
TEXTS = ["housing", "region"]
NUMBERS = [name for name in CONFIG["features"] if name not in TEXTS]
DEVELOPMENT = "sample = 'development'"


def fitted(rows: DataFrame) -> list:
    learners = (
        regression.LinearRegression(),
        regression.LinearRegression(elasticNetParam=1, regParam=1e-3),
        regression.GBTRegressor(maxIter=20, maxDepth=6, stepSize=0.3),
        regression.RandomForestRegressor(numTrees=20, maxDepth=8),
    )
    return [each.fit(rows.where(DEVELOPMENT)) for each in learners]


def population(spark: SparkSession) -> DataFrame:
    payroll, bureau, trended = (
        spark.read.parquet(str(FOLDER / name)) for name in ("payroll", "bureau", "trended")
    )
    rows = payroll.join(bureau, "person_id").join(trended, "person_id", "left")
    for rule in (*CONFIG["exclude"].values(), *CONFIG["unscorable"].values()):
        rows = rows.where(f"NOT coalesce({rule}, false)")
    codes = CONFIG["treatments"]["special_codes"]
    sample = F.when(F.col("observed") >= CONFIG["split"]["out_of_time_from"], "test")
    sample = sample.when(F.pmod(F.xxhash64("person_id"), 100) < 15, "in_time")
    return rows.where("annual_income > 0").select(
        "person_id",
        sample.otherwise("development").alias("sample"),
        F.log("annual_income").alias("label"),
        *(F.when(~F.col(x).isin(codes.get(x, [])), F.col(x) * 1.0).alias(x) for x in NUMBERS),
        *TEXTS,
    )


def treated(rows: DataFrame) -> DataFrame:
    drawn = rows.where(DEVELOPMENT).sample(0.15, 0)
    quantiles = drawn.approxQuantile(NUMBERS, [0.005, 0.5, 0.995], 0.002)
    gaps = drawn.select([F.max(F.isnull(name)) for name in NUMBERS]).first()
    flags = {
        f"no_{name}": F.isnull(name).cast("double")
        for name, any_gap in zip(NUMBERS, gaps, strict=True)
        if any_gap
    }
    rows = rows.withColumns(flags).withColumns(
        {
            name: F.least(F.greatest(F.coalesce(name, F.lit(median)), F.lit(low)), F.lit(high))
            for name, (low, median, high) in zip(NUMBERS, quantiles, strict=True)
        }
    )
    codes, levels = ([f"{name}_{end}" for name in TEXTS] for end in ("code", "flags"))
    stages = [
        feature.StringIndexer(inputCols=TEXTS, outputCols=codes, handleInvalid="keep"),
        feature.OneHotEncoder(inputCols=codes, outputCols=levels),
        feature.VectorAssembler(inputCols=[*NUMBERS, *flags, *levels], outputCol="features"),
    ]
    vectors = Pipeline(stages=stages).fit(rows.where(DEVELOPMENT)).transform(rows)
    return vectors.select("person_id", "sample", "label", "features")


def halves(rows: DataFrame, label: str) -> list[DataFrame]:
    stump = regression.DecisionTreeRegressor(
        labelCol=label, predictionCol="unused", leafCol="leaf", maxDepth=1
    )
    routed = stump.setMinWeightFractionPerNode(0.1).fit(rows.where(DEVELOPMENT)).transform(rows)
    return [routed.where(F.col("leaf") == leaf).select(rows.columns) for leaf in (0, 1)]


def scored(segment: DataFrame, shared: list) -> DataFrame:
    models = [*shared, *fitted(segment)]
    held_out = segment.where("sample = 'in_time'")
    for place, model in enumerate(models):
        held_out = model.transform(held_out, {model.predictionCol: f"p{place}"})
    errors = held_out.select([F.mean((F.col(f"p{at}") - F.col("label")) ** 2) for at in range(8)])
    errors = list(errors.first())
    return models[errors.index(min(errors))].transform(segment)


def main() -> None:
    spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 8).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    population(spark).write.mode("overwrite").parquet(str(FOLDER / "peer-population"))
    rows = treated(spark.read.parquet(str(FOLDER / "peer-population"))).cache()
    shared = fitted(rows)
    missed = shared[0].transform(rows).selectExpr(*rows.columns, "abs(prediction - label) miss")
    segments = [each for half in halves(missed, "label") for each in halves(half, "miss")]
    scores = reduce(DataFrame.union, (scored(each.cache(), shared) for each in segments))
    scores.drop("features").write.mode("overwrite").parquet(str(FOLDER / "peer-scores"))
    close = F.mean((F.abs(F.exp(F.col("prediction") - F.col("label")) - 1) <= 0.2).cast("double"))
    figures = spark.read.parquet(str(FOLDER / "peer-scores")).groupBy("sample").agg(close)
    print(json.dumps(dict(figures.collect())))


if __name__ == "__main__":
    main()

"""The classifiers and AUC beside their peers."""

from functools import partial

import numpy as np
from h2o.estimators import H2OGeneralizedLinearEstimator
from pyspark.ml import classification, evaluation, feature
from sklearn.metrics import log_loss, roc_auc_score
from xgboost.spark import SparkXGBClassifier

from harness import Bench
from obligor import metrics, models


def held_out_auc(bench: Bench, scores: np.ndarray) -> str:
    return f"AUC {roc_auc_score(bench.shape.test['bad'], scores):.4f}"


def logistic(bench: Bench) -> None:
    work, quality = "Logistic regression", partial(held_out_auc, bench)
    bench.time_ours(work, models.LogisticRegression(label_col="bad"), quality)
    bench.time_spark_ml(
        work, "Spark ML", quality, classification.LogisticRegression(labelCol="bad")
    )
    peer = H2OGeneralizedLinearEstimator(family="binomial", lambda_=0)
    bench.time_h2o(work, "H2O", quality, peer, "bad")


def mlp_classifier(bench: Bench) -> None:
    """Spark ML's stops short of our loss, so its time to the same loss is longer than this."""

    def quality(chances: np.ndarray) -> str:
        return f"log loss {log_loss(bench.shape.test['bad'], chances):.4f}"

    work = "MLP classifier, 10-5"
    bench.time_ours(work, models.MLPClassifier(label_col="bad"), quality, bench.shape.fewer_rows)
    inputs = bench.fit_spark_ml().transform(bench.test_table).first()["features"].size
    scaler = feature.StandardScaler(inputCol="features", outputCol="scaled", withMean=True)
    peer = classification.MultilayerPerceptronClassifier(
        featuresCol="scaled", labelCol="bad", layers=[inputs, 10, 5, 2], maxIter=40, seed=0
    )
    bench.time_spark_ml(
        work, "Spark ML, 40 iterations", quality, scaler, peer, rows=bench.shape.fewer_rows
    )


def boosting(bench: Bench) -> None:
    work, quality = "Boosting, 20 trees of depth 6", partial(held_out_auc, bench)
    shared = {"label_col": "bad", "max_depth": 6, "learning_rate": 0.3}
    bench.time_ours(work, models.BoostedTrees(trees=20, column_share=1, **shared), quality)
    if bench.name != "connect":  # xgboost.spark runs there only from XGBoost 3.3.
        peer = SparkXGBClassifier(n_estimators=20, num_workers=2, verbose=False, **shared)
        bench.time_spark_ml(work, "xgboost.spark", quality, peer, impute=False)
    if bench.name == "real":  # On the long table it needs over a minute.
        # Its first tree takes a whole step, and its margin is half the log odds.
        trees = classification.GBTClassifier(labelCol="bad", maxIter=20, maxDepth=6, stepSize=0.3)
        bench.time_spark_ml(work, "Spark ML", quality, trees)


def forest(bench: Bench) -> None:
    """Both try the square root of the columns at each split."""
    work, quality = "Random forest, 20 trees of depth 8", partial(held_out_auc, bench)
    share = np.ceil(len(bench.shape.features) ** 0.5) / len(bench.shape.features)
    ours = models.RandomForest(label_col="bad", trees=20, max_depth=8, column_share=share)
    bench.time_ours(work, ours, quality, bench.shape.fewer_rows)
    peer = classification.RandomForestClassifier(labelCol="bad", numTrees=20, maxDepth=8)
    bench.time_spark_ml(work, "Spark ML", quality, peer, rows=bench.shape.fewer_rows)


def auc(bench: Bench) -> None:
    work, shown = "Exact AUC", "AUC {:.8f}".format
    bench.time(work, "obligor", lambda: metrics.auc(bench.table(), "bad", "label"), shown)
    peer = evaluation.BinaryClassificationEvaluator(rawPredictionCol="label", labelCol="bad")
    bench.time(work, "Spark ML, approximate", lambda: peer.evaluate(bench.table()), shown)


CASES = (logistic, mlp_classifier, boosting, forest, auc)

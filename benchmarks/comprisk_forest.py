"""Run by comprisk's own Python: TRAIN TEST. Prints the seconds, then each test row's risk."""

import sys
import time

import pandas as pd
from comprisk import CompetingRiskForest

train, test = map(pd.read_parquet, sys.argv[1:])
features = [name for name in train if name.startswith("x")]
x, times, events = (
    train[features].to_numpy(),
    train["duration"].to_numpy(),
    train["event"].to_numpy(int),
)
forest = CompetingRiskForest(n_estimators=20, max_depth=8, random_state=0, device="cpu")
forest.fit(x[:5000], times[:5000], events[:5000])  # Compiles its loops.
started = time.perf_counter()
forest.fit(x, times, events)
print(time.perf_counter() - started, *forest.predict_risk(test[features].to_numpy()))

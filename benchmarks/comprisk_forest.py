"""Run by comprisk's own Python on the features, time and event, and test rows. Prints risks."""

import sys
import time

import numpy as np
from comprisk import CompetingRiskForest

x, outcomes, test = (
    np.fromfile(path).reshape(-1, int(rows)).T
    for path, rows in zip(sys.argv[1::2], sys.argv[2::2], strict=True)
)
x, times, events = np.ascontiguousarray(x), outcomes[:, 0], outcomes[:, 1].astype(int)
forest = CompetingRiskForest(n_estimators=20, max_depth=8, random_state=0, device="cpu")
forest.fit(x[:5000], times[:5000], events[:5000])  # Compiles its loops.
started = time.perf_counter()
forest.fit(x, times, events)
print(time.perf_counter() - started, *forest.predict_risk(np.ascontiguousarray(test)))

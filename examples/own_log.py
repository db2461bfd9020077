"""Learn from a dispatching log of your own, then score the queue that is waiting now."""

import numpy as np
import pandas as pd

import fabdispatch

# A stand-in for an export: hot lots go first, and otherwise the lot that arrived first.
rng = np.random.default_rng(0)
event = np.repeat(np.arange(600), rng.integers(2, 8, 600))
log = pd.DataFrame({"Event": event, "Lot": [f"L{row:05}" for row in range(len(event))]})
log["Time"] = pd.Timestamp("2024-03-11") + pd.to_timedelta(20 * event, "min")
log["Arrived"] = log.Time - pd.to_timedelta(rng.integers(60, 36_000, len(log)), "s")
log["Class"] = rng.choice(["normal", "hot"], len(log), p=[0.9, 0.1])
picked = log.sort_values(["Class", "Arrived"]).drop_duplicates("Event").index
log["Picked"] = np.where(log.index.isin(picked), "yes", "no")
log["Started"] = log.Time.where(log.Picked == "yes")  # This gives the answer away.
log[log.Event < 599].to_csv("dispatches.csv", index=False)

training = fabdispatch.train("dispatches.csv", "own.safetensors", decision="Event", chosen="Picked")
print(training)

waiting = log[log.Event == 599].drop(columns=["Picked", "Started"])
prediction = fabdispatch.predict("own.safetensors", waiting, "predictions.csv")
print(waiting.assign(probability=prediction.probabilities.round(3)).to_string(index=False))

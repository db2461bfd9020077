"""Imitation from start to finish: record an expert, learn from the log, and run the fab with it."""

import fabdispatch

# Small enough to run in seconds. A longer log and the default epochs learn the rare overrides too.
print(fabdispatch.record("expert.parquet", policy="expert", decisions=6000, workers=1), end="\n\n")
training = fabdispatch.train(
    "expert.parquet", out="learned.safetensors", epochs=8, report="training.html"
)
print(training, "What it learned is in training.html.", sep="\n", end="\n\n")

# A saved model is a policy like any other. Leave out `seed` only for a final test.
policies = ["fifo", "expert", "learned.safetensors"]
print(fabdispatch.evaluate("default", policies, days=20, replications=3, seed=0, workers=1))

"""One training epoch of VLCNN on ragged batches, against the same padded to 100 rows.

Both start from the same weights and see the same batches, so their losses must agree.
"""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import fabdispatch
from fabdispatch.agents.model.networks import Ragged, Single
from fabdispatch.agents.model.trainable import Trainable

DECISIONS, BATCH, SLOTS, ROUNDS = 10_000, 256, 100, 3


def ragged_loss(network, features, slots, offsets, chosen):
    queues = Ragged(offsets)
    chances = queues.log_softmax(network(features, slots, queues))
    return -chances[offsets[:-1] + chosen].mean()


def padded_loss(network, features, slots, offsets, chosen):
    real = torch.from_numpy(np.arange(SLOTS) < np.diff(offsets)[:, None])

    def pad(rows):
        table = rows.new_zeros(real.numel(), rows.shape[1])
        table[real.flatten()] = rows
        return table

    scores = network(pad(features), pad(slots), Single()).view(real.shape)  # VLCNN never pools.
    return functional.cross_entropy(scores.masked_fill(~real, -math.inf), torch.from_numpy(chosen))


def epoch(model, log, batches, loss_of):
    """CPU seconds and mean loss. The time includes gathering and encoding the rows."""
    learner = Trainable(model)
    network, binding = learner.network, model.bind(log.schema)
    optimiser, losses = torch.optim.Adam(network.parameters(), fused=True), []
    start = time.process_time()
    for batch in batches:
        rows, offsets = binding.rows(log, batch)
        loss = loss_of(network, *learner.features(rows, offsets), offsets, log.chosen[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return time.process_time() - start, np.mean(losses)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.parquet")
        fabdispatch.record(path, policy="paper-expert", decisions=DECISIONS, workers=1)
        log = fabdispatch.read_log(path)
    model = fabdispatch.train(log, model="vlcnn", epochs=1).model
    order = np.random.default_rng(0).permutation(len(log))
    batches = np.array_split(order, math.ceil(len(log) / BATCH))
    # Taking turns, so that a change in the machine's load falls on both.
    runs = [
        [epoch(model, log, batches, loss_of) for loss_of in (ragged_loss, padded_loss)]
        for _ in range(ROUNDS)
    ]
    ragged, padded = np.median(runs, axis=0)
    print(f"{len(log):,} decisions of {log.sizes.mean():.1f} candidates on average")
    for name, (seconds, loss) in ("ragged", ragged), ("padded", padded):
        print(f"{name}: {seconds:.2f} CPU seconds an epoch, mean loss {loss:.4f}")
    if not math.isclose(ragged[1], padded[1], rel_tol=1e-3):
        raise SystemExit("The losses differ, so the two did not do the same work.")
    print(f"Ragged batches are {padded[0] / ragged[0]:.1f} times faster; the target is 3.")

"""`train`, with its defaults, on four experts from other trades, given as plain tables.

They were written after the model was fixed, and played no part in its design.

python benchmarks/other_experts.py
"""

import numpy as np
import pandas as pd

import fabdispatch

DECISIONS = 30_000


def triage(rng):
    """The most acute patient, unless someone has waited twice the room's mean and over 2 hours."""
    n = rng.integers(2, 16)
    room = {
        "beds_free": np.full(n, rng.integers(0, 6)),
        "acuity": rng.integers(1, 6, n),
        "minutes_waited": rng.gamma(1.5, 45, n),
        "age": rng.integers(1, 95, n),
        "arrival": rng.choice(["walk-in", "ambulance", "referral"], n),
    }
    waited = room["minutes_waited"]
    if room["acuity"].min() > 1 and waited.max() > max(120, 2 * waited.mean()):
        return room, waited
    by_ambulance = (room["arrival"] == "ambulance") & (room["beds_free"] <= 1)
    return room, -1e4 * room["acuity"] + 1e3 * by_ambulance + waited


def crane(rng):
    """The nearest container, but chilled ones first in the heat, and a leaving ship's always."""
    n, ships = rng.integers(2, 26), list("ABCDEFGH")
    yard = {
        "crane_at": np.full(n, rng.uniform(0, 400)),
        "leaving": np.full(n, rng.choice([*ships, *["none"] * 12])),
        "celsius": np.full(n, rng.normal(20, 8)),
        "metres": rng.uniform(0, 400, n),
        "ship": rng.choice(ships, n),
        "chilled": rng.random(n) < 0.15,
        "tonnes": rng.uniform(4, 30, n),
    }
    if (aboard := yard["ship"] == yard["leaving"]).any():
        return yard, aboard * yard["tonnes"]
    return yard, 1e3 * (yard["chilled"] & (yard["celsius"] > 26)) - abs(
        yard["metres"] - yard["crane_at"]
    )


def paint_line(rng):
    """Keep the colour until a clean is due, then take the commonest; late bodies first."""
    n, colours = rng.integers(3, 20), np.array(["white", "black", "grey", "red", "blue"])
    codes = rng.choice(5, n, p=[0.3, 0.25, 0.2, 0.15, 0.1])
    line = {
        "in_nozzle": np.full(n, rng.choice(colours)),
        "since_clean": np.full(n, rng.integers(0, 15)),
        "colour": colours[codes],
        "due_in": rng.normal(6, 3, n),
        "panels": rng.integers(8, 14, n),
    }
    same = (line["colour"] == line["in_nozzle"]) & (line["since_clean"] < 10)
    if line["due_in"].min() < 0:
        return line, -line["due_in"]
    return line, 100 * (same if same.any() else np.bincount(codes)[codes]) - line["due_in"]


def help_desk(rng):
    """The most revenue an hour; in a long queue, the quickest; nagging customers first."""
    n = rng.integers(2, 30)
    hours = rng.lognormal(0.5, 0.9, n)
    desk = {
        "revenue": rng.lognormal(8, 1.2, n),
        "hours": np.where(rng.random(n) < 0.1, np.nan, hours),
        "replies": rng.poisson(2, n),
        "channel": rng.choice(["mail", "phone", "chat"], n),
    }
    if (nagging := desk["replies"] >= 7).any():
        return desk, nagging * desk["revenue"]
    known = np.nan_to_num(desk["hours"], nan=1e6)
    return desk, -known if n > 20 else desk["revenue"] / known


def table_of(expert, rng):
    queues = []
    for number in range(DECISIONS):
        columns, scores = expert(rng)
        rows = np.arange(len(scores))
        queues.append(
            columns | {"event": np.full(len(rows), number), "taken": rows == scores.argmax()}
        )
    return pd.DataFrame({name: np.concatenate([q[name] for q in queues]) for name in queues[0]})


if __name__ == "__main__":
    for expert in (triage, crane, paint_line, help_desk):
        table = table_of(expert, np.random.default_rng(0))
        training = fabdispatch.train(table, decision="event", chosen="taken")
        print(f"{expert.__name__:<12}{training.accuracy:.2%}", flush=True)

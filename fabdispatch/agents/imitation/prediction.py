"""A saved model's scores, probabilities and picks for the rows of any log."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, inert, prepare_output, replacing
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.model.accuracy import Choices, top_rows
from fabdispatch.agents.model.model import Model, load_model
from fabdispatch.datasets.logs.log import MISSING, Log
from fabdispatch.datasets.logs.reading import Reading
from fabdispatch.datasets.logs.user import apply_reading
from fabdispatch.datasets.logs.user.loading import FEW_DECISIONS
from fabdispatch.decision import Schema
from fabdispatch.errors import InputError

_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's view of a log. Its arrays have an entry for each input row, in the input's order.

    Attributes:
        decisions: How many were scored.
        accuracy: The share of the `compared` decisions in which the model's pick was chosen.
        compared: The decisions with a known choice, in which a candidate was passed over.
        scores: Each row's score.
        probabilities: Each row's chance of being picked. They add up to 1 in a decision.
        predicted: Whether the row is the model's pick.
        unseen: For each column, the categories that training never saw.
        out: The CSV file that was written, if any.
        notes: On empty columns and odd cells.
        cautions: On values unlike those of training.
        picks: The picks in words, if there are few decisions.
    """

    decisions: int
    accuracy: float | None
    compared: int
    scores: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    unseen: dict[str, list[str]]
    out: Path | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    picks: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        result: dict[str, Any] = {"decisions": self.decisions, "rows": len(self.scores)}
        if self.accuracy is not None:
            result |= {"accuracy": self.accuracy, "compared": self.compared}
        result |= {
            "unseen": self.unseen,
            "notes": list(self.notes),
            "cautions": list(self.cautions),
        }
        return result | {"out": self.out and str(self.out)}

    def __str__(self) -> str:
        lines = [f"Scored {len(self.scores):,} candidates in {self.decisions:,} decisions."]
        if self.accuracy is not None:
            lines.append(
                f"Accuracy on the {self.compared:,} with a choice among two or more: "
                f"{self.accuracy:.1%}"
            )
        lines += self.picks
        for column, names in self.unseen.items():
            more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
            lines.append(f"Note: training never saw {column} = {', '.join(names[:5])}{more}.")
        lines += [f"Note: {note}" for note in self.notes]
        lines += [f"Caution: {caution}" for caution in self.cautions]
        return "\n".join(lines + ([f"Wrote {self.out}"] if self.out else []))


def predict(
    model: Model | PathLike,
    log: Any,
    out: PathLike | None = None,
    *,
    decision: str | None = None,
    chosen: str | None = None,
    sheet: str | None = None,
    progress: bool = False,
) -> Prediction:
    """Score a log, file or DataFrame as the model's training log was read, and write a CSV.

    Args:
        model: A model, or what `load_model` takes.
        log: A recorded log, a table's file or a DataFrame. It need not hold choices.
        out: Where to write each row's score, probability and pick, if anywhere.
        decision: The column that tells decisions apart, if it is not named as in training.
        chosen: Likewise, the column that marks the chosen rows.
        sheet: A workbook's sheet, where several could hold the log.
        progress: Whether to show a progress bar.

    Returns:
        The scores, and the accuracy where the log holds choices.
    """
    path = None if out is None else prepare_output(out, model, log, kind=file_kinds.SCORES)
    model = load_model(model)
    reading = None if model.reading is None else Reading.from_json(model.reading)
    log, rows, has_choice, labels, notes = apply_reading(
        log, model.schema, reading, decision, chosen, labelled=path is not None, sheet=sheet
    )
    cautions = model.check(log)
    cuts = np.flatnonzero(np.diff(log.offsets[1:] // _ROWS_AT_ONCE)) + 1
    batches = progress_bar(np.split(np.arange(len(log)), cuts), "predict", progress=progress)
    scores = np.concatenate([model.score(log, batch, check=False) for batch in batches])
    if not np.isfinite(scores).all():
        raise InputError(
            f"row {rows[np.isfinite(scores).argmin()] + 1}: the model gives no finite score; "
            "look in this decision for a number far beyond those it was trained on"
        )
    choices = Choices.of(log)
    hits = choices.credit(scores)[has_choice & (choices.guess < 1)]
    back = np.empty_like(rows)
    back[rows] = np.arange(len(rows))
    prediction = Prediction(
        decisions=len(log),
        accuracy=float(hits.mean()) if len(hits) else None,
        compared=len(hits),
        scores=scores[back].astype(np.float32),
        probabilities=model.probabilities(log, scores)[back],
        predicted=_picks(log, scores)[back],
        unseen=_unseen(model.schema, log),
        out=path,
        notes=notes,
        cautions=tuple(cautions),
    )
    if len(log) <= FEW_DECISIONS:
        prediction = replace(prediction, picks=_spelled(labels, prediction))
    if path is not None:
        _write(path, labels, prediction)
    return prediction


def _picks(log: Log, scores: np.ndarray) -> np.ndarray:
    """One row of each decision. Ties are drawn, since many exports list the chosen row first."""
    top = np.flatnonzero(top_rows(scores, log.offsets))
    starts = np.searchsorted(top, log.offsets)
    picks = np.zeros(len(scores), bool)
    picks[top[np.random.default_rng(0).integers(starts[:-1], starts[1:])]] = True
    return picks


def _spelled(labels: dict[str, pa.Array], prediction: Prediction) -> tuple[str, ...]:
    lines = []
    for row in np.flatnonzero(prediction.predicted).tolist():
        decision, *ids = (f"{name} {cells[row].as_py()}" for name, cells in labels.items())
        pick = ", ".join([*ids, f"row {row + 1}"])
        lines.append(f"{decision}: {pick} (probability {prediction.probabilities[row]:.0%})")
    return tuple(lines)


def _unseen(trained: Schema, log: Log) -> dict[str, list[str]]:
    unseen = {}
    for name in trained.places:
        if (known := trained[name].categories) is not None:
            is_status, index = log.schema.places[name]
            codes = np.unique((log.status if is_status else log.candidates)[:, index])
            names = log.schema[name].categories or ()
            if new := {names[int(code)] for code in codes} - {*known, MISSING}:
                unseen[name] = sorted(new)
    return unseen


def _write(path: Path, labels: dict[str, pa.Array], prediction: Prediction) -> None:
    results = {
        "row": np.arange(1, len(prediction.scores) + 1),
        "score": prediction.scores,
        "probability": prediction.probabilities,
        "predicted": prediction.predicted.astype(np.int8),
    }
    columns = {}
    for name, cells in labels.items():
        while name.casefold() in results or name in columns:
            name = f"input_{name}"
        if pa.types.is_dictionary(cells.type):
            texts = [text and inert(text) for text in cells.dictionary.to_pylist()]
            cells = pa.DictionaryArray.from_arrays(cells.indices, pa.array(texts, pa.string()))
        columns[name] = cells
    decision = next(iter(columns))
    columns = {decision: columns[decision], "row": results["row"]} | columns | results
    table = pa.table(list(columns.values()), [inert(name) for name in columns])
    with replacing(path) as temporary:
        csv.write_csv(table, temporary)

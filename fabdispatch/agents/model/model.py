"""A trained network with its schema: a policy that is saved, and loaded without running code."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fabdispatch._util.files import PathLike
from fabdispatch._util.ragged import offsets_of, rows_of
from fabdispatch.agents.model import inference
from fabdispatch.agents.model.binding import Binding, require_known_names
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.checks import SAMPLE, Range, Sample, check_sample
from fabdispatch.agents.model.features import Plan
from fabdispatch.agents.model.scaling import PLAN_ARRAYS, given_plan, stored_plan
from fabdispatch.agents.model.weights import ADJUSTMENTS, KINDS, checked_weights, shapes_of
from fabdispatch.agents.pretrained import PRETRAINED, pretrained
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.versioning import damaged, read_arrays, write_arrays
from fabdispatch.decision import Decision, Schema
from fabdispatch.errors import InputError, unknown
from fabdispatch.scorer import Scorer

FORMAT = 3
Parts = tuple[dict[str, Any], dict[str, np.ndarray]]
_DECISIONS_AT_ONCE = 4096
_HEAD_KINDS = ("linear", "shallow")


class Model:
    """A learned policy. It scores decisions that have its columns, whatever else they have.

    `train`, `finetune`, `load_model` and `make_model` make one. Running it needs no torch.

    Attributes:
        name: The kind of network: "context", "vlcnn", "pooled", "shallow" or "linear".
        own_schema: The columns that its own network reads.
        plan: How those columns become the network's features.
        weights: The network's arrays by name, read-only; see `with_weights`.
        head: A second model that adds to the score, or None; see `with_head`.
        own_weight: The factor of its own standardised score, where there is a head.
        head_weight: The factor of the head's score.
        ranges: The values that each number column took in training; see `check`.
        calibration: How its scores become probabilities.
        reading: How the table that it learned from was read, if that was a user's.
        about: Where it came from.
        transferred: Whether it learned from one fab's log and is fine-tuned in another fab. It is
            measured there, so what would be a refusal is then only a caution.
    """

    def __init__(
        self, name: str, own_schema: Schema, plan: Plan, weights: Mapping[str, ArrayLike]
    ) -> None:
        self.name, self.own_schema, self.plan = name, own_schema, plan
        self.weights = checked_weights(name, plan, weights)
        self.head: Model | None = None
        self.own_weight, self.head_weight = 1.0, 0.0
        self.ranges: dict[str, Range] = {}
        self.calibration = Calibration()
        self.reading: dict[str, Any] | None = None
        self.about: dict[str, Any] = {}
        self.transferred = False
        self._binding: Binding | None = None
        self._scorer: Scorer | None = None
        self._first_met: list[Decision] | None = []  # Kept until there are enough to check.

    @cached_property
    def schema(self) -> Schema:
        """All the columns that it reads, its head's included."""
        own = self.own_schema
        if self.head is None:
            return own
        status, candidates = (
            tuple(column for column in part if column.name not in own.places)
            for part in (self.head.schema.status, self.head.schema.candidates)
        )
        return replace(own, status=own.status + status, candidates=own.candidates + candidates)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names in `schema`."""
        return tuple(self.schema.places)

    @property
    def networks(self) -> list["Model"]:
        """Itself, and its head if it has one."""
        return [self, self.head] if self.head else [self]

    @property
    def candidates(self) -> str | None:
        """The job-shop candidate set that it was trained on, if any."""
        return self.own_schema.candidate_set

    @candidates.setter
    def candidates(self, name: str) -> None:
        self.own_schema = replace(self.own_schema, candidate_set=name)
        self.schema = replace(self.schema, candidate_set=name)

    def __getstate__(self) -> dict[str, Any]:
        """For copies and for pickle: all but what can be worked out again."""
        kept = {name: x for name, x in vars(self).items() if name not in ("schema", "columns")}
        return kept | {"_scorer": None, "_first_met": []}

    def learned_elsewhere(self, fab: str | None) -> bool:
        """Whether its log came from another fab.

        Args:
            fab: The name of this one.
        """
        return fab is not None and self.about.get("log", {}).get("fab", fab) != fab

    def copy(self) -> "Model":
        """A model that chooses alike, and whose `about` and `calibration` can change apart."""
        other = copy.copy(self)
        other.about = dict(self.about)
        return other

    def with_weights(self, weights: Mapping[str, ArrayLike]) -> "Model":
        """A copy with other weights.

        Args:
            weights: Arrays by their names in `weights`. Those left out keep their values.
        """
        other = self.copy()
        other.weights = checked_weights(self.name, self.plan, {**self.weights, **weights})
        return other

    def with_head(
        self, head: "Model", own_weight: float = 1.0, head_weight: float = 0.0
    ) -> "Model":
        """A copy that mixes its own score with a head's, in place of any head that it has.

        By default no choice changes. A part whose weight is 0 is not computed.

        Args:
            head: A "linear" or "shallow" model, over any columns.
            own_weight: The factor of its own score, standardised within the queue.
            head_weight: The factor of the head's score.
        """
        if head.name not in _HEAD_KINDS or head.head:
            raise InputError("a head must be a linear or shallow model, with no head of its own")
        other = self.copy()
        if self.head is None or self.head.own_schema is not head.own_schema:
            other._binding = None
        other.head, other.own_weight, other.head_weight = (
            head,
            float(own_weight),
            float(head_weight),
        )
        return other

    def bind(self, source: Schema) -> Binding:
        """Find its columns among others, or raise an InputError that names those that differ.

        Args:
            source: The columns of the decisions that it is to score.
        """
        if self._binding is None or self._binding.source is not source:
            if self._binding and self._binding.source != source:
                self._first_met = []
            binding = Binding([model.own_schema for model in self.networks], source)
            if not self.transferred:
                require_known_names(self.own_schema, source)
            self._binding, self._scorer = binding, None
        return self._binding

    def scorer(self, schema: Schema) -> Scorer:
        """The model as a compiled function, which an engine calls without returning to Python.

        Args:
            schema: The columns of the engine's decisions.
        """
        binding = self.bind(schema)
        if self._scorer is None:
            packed = [
                inference.pack_network(model.name, model.plan, model.weights, places, binding.codes)
                for model, places in zip(self.networks, binding.places, strict=True)
            ]
            parameters = inference.parameters_of(packed, self.own_weight, self.head_weight)
            self._scorer = Scorer(inference.score_decision, parameters)
        return self._scorer

    def __call__(self, decision: Decision) -> np.ndarray:
        """A score for each of the decision's candidates. The first decisions are checked."""
        decision = decision.including(self.columns)
        schema, status, rows = decision.schema, decision.status, decision.candidates
        scores = self._scores(schema, status[None], rows, np.array([0, len(rows)]))
        if (met := self._first_met) is not None and len(rows) > 1:
            self._first_met = []  # After a refusal, the next call is checked again.
            met.append(Decision(schema, status, rows))
            if len(met) in (1, SAMPLE // 4, SAMPLE):
                self.check(met)
            self._first_met = met if len(met) < SAMPLE else None
        return scores

    def check(self, decisions: Sequence[Decision] | Log) -> list[str]:
        """Compare decisions with those that it was trained on.

        Args:
            decisions: A log, or a few hundred decisions of one environment.

        Returns:
            Cautions, as sentences; usually none.

        Raises:
            InputError: If its choices would be meaningless, because a column that it relies on
                has other codes, another unit or scale, or only names that it has never seen.
        """
        if not len(decisions):
            return []
        if isinstance(decisions, Log):
            return self._check(Sample.of_log(decisions, np.arange(len(decisions))))
        return self._check(Sample.of_decisions([d.including(self.columns) for d in decisions]))

    def _check(self, sample: Sample) -> list[str]:
        tried = self.copy()  # Mended samples have other schemas, which must not rebind this one.
        tried.bind(sample.schema)
        if self.about.get("finetuning") and sample.schema.kind == "jobshop":
            return []  # Its ranges are of one size of shop, and it has since met others.

        def score(some: Sample) -> np.ndarray:
            return tried._scores(some.schema, some.status, some.rows, some.offsets)

        parts = zip(self.networks, (self.own_weight, self.head_weight), strict=False)
        try:
            return [
                caution
                for part, weight in parts
                if weight
                for caution in check_sample(part.own_schema, part.plan, part.ranges, sample, score)
            ]
        except InputError:
            if not self.transferred:
                raise
            return [
                f"The model learned from the fab {self.about['log']['fab']}, which is unlike this."
            ]

    def _scores(
        self, schema: Schema, status: np.ndarray, rows: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        status, rows = (np.ascontiguousarray(table, np.float32) for table in (status, rows))
        scorer = self.scorer(schema)
        return inference.score_queues(scorer.address, scorer.parameters, status, rows, offsets)

    def score(
        self, log: Log, decisions: np.ndarray | None = None, *, check: bool = True
    ) -> np.ndarray:
        """The score of each row of a log.

        Args:
            log: Decisions that have the model's columns.
            decisions: The indices of those to score; by default, all.
            check: Whether to refuse decisions on which its choices would be meaningless.
        """
        decisions = np.arange(len(log)) if decisions is None else decisions
        if check and len(decisions):
            self._check(Sample.of_log(log, decisions))
        scores = []
        for batch in np.array_split(decisions, len(decisions) // _DECISIONS_AT_ONCE + 1):
            rows, offsets = rows_of(log.offsets, batch), offsets_of(log.sizes[batch])
            scores.append(
                self._scores(log.schema, log.status[batch], log.candidates[rows], offsets)
            )
        return np.concatenate(scores)

    def logits(
        self, schema: Schema, status: np.ndarray, rows: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """Calibrated scores of decisions outside any log, as of episodes in lockstep.

        Args:
            schema: Their columns.
            status: A row for each decision.
            rows: All their candidates, one decision after another.
            offsets: Where each decision's candidates start, and where the last one's end.
        """
        return self.calibration.inverse_temperature * self._scores(schema, status, rows, offsets)

    def probabilities(self, log: Log, scores: np.ndarray | None = None) -> np.ndarray:
        """For each row of a log, the calibrated chance that it is the one chosen.

        Args:
            log: Decisions that have the model's columns.
            scores: What `score` gave for the log, to spare scoring it again.
        """
        scores = self.score(log) if scores is None else scores
        return self.calibration.probabilities(scores, log.sizes)

    def parts(self) -> Parts:
        """All that is saved, as a header and arrays, which `assemble` turns into a model."""
        header = {
            "network": self.name,
            "schema": self.own_schema.to_json(),
            "ranges": {name: seen._asdict() for name, seen in self.ranges.items()},
            "calibration": asdict(self.calibration),
            "reading": self.reading,
            "about": dict(self.about),
        }
        # Checkpoints know their starting model by its arrays' names, so these never change.
        prefix = "base." if ADJUSTMENTS in self.weights else ""
        arrays = {prefix * (name != ADJUSTMENTS) + name: x for name, x in self.weights.items()}
        arrays |= {f"plan.{name}": getattr(self.plan, name) for name in PLAN_ARRAYS}
        if self.head:
            header["head"], head = self.head.parts()
            arrays |= {f"head.{name}": x for name, x in head.items()}
            arrays["mixing"] = np.array([self.own_weight, self.head_weight])
        return header, arrays

    def save(self, path: PathLike) -> None:
        """Write it as a safetensors file, which `load_model` reads.

        Args:
            path: The file.
        """
        header, arrays = self.parts()
        write_arrays(path, arrays, "model", FORMAT, **header)


def make_model(
    kind: str,
    schema: Schema,
    centres: ArrayLike,
    scales: ArrayLike,
    weights: Mapping[str, ArrayLike] | None = None,
) -> Model:
    """A model from given numbers, with no log and no training.

    A column's feature is `(x - centre) / scale`, clipped to 8 either way; a missing number counts
    as the centre. A linear score is `kernel @ x + bias`, and a shallow one is
    `skip @ x + score @ relu(kernel @ x + bias)`.

    Args:
        kind: "linear" or "shallow".
        schema: The number columns that it reads.
        centres: One for each column, the status first.
        scales: Likewise, and positive.
        weights: Any of "kernel.linear.weight", "kernel.linear.bias" and, for "shallow",
            "skip.weight" and "score.weight". The others are zero.
    """
    if kind not in _HEAD_KINDS:
        raise InputError(unknown("kind of model", kind, _HEAD_KINDS))
    plan = given_plan(schema, centres, scales)
    zeros = {name: np.zeros(shape) for name, shape in shapes_of(kind, plan).items()}
    return Model(kind, schema, plan, {**zeros, **(weights or {})})


def load_model(path: Model | PathLike) -> Model:
    """Read a saved model. No code in the file is run.

    Args:
        path: A model file, "pretrained-fab" or "pretrained-jobshop". A model is returned as it is.
    """
    if isinstance(path, Model):
        return path
    shipped = {f"{PRETRAINED}-{kind}": pretrained(kind) for kind in ("fab", "jobshop")}
    path = Path(path) if Path(path).is_file() else shipped.get(str(path), Path(path))
    if str(path) == PRETRAINED and not path.is_file():
        raise InputError(f"say which pretrained model: {' or '.join(shipped)}")
    if not path.is_file():
        raise InputError(f"{path}: no such model file; make one with `fabdispatch train`")
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} is an export, for other programs; give the model it came from")
    if path.suffix.lower() in (".parquet", ".csv", ".tsv"):
        raise InputError(f"{path} is a log, not a model; `fabdispatch train` makes a model from it")
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is a zip file; save an SB3 agent's `policy.export()` instead")
    parts = read_arrays(path, "model", FORMAT)
    try:
        return assemble(*parts)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, "model", error) from None


def assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    """The model that gave these `Model.parts`, in this format or an earlier one."""
    kind, schema = header["network"], Schema.from_json(header["schema"], header["about"].get("log"))
    groups: dict[str, dict[str, np.ndarray]] = {"plan": {}, "head": {}}
    weights = {}
    for name, array in arrays.items():
        group, _, rest = name.partition(".")
        if group in groups:
            groups[group][rest] = array
        elif name != "mixing":
            weights[name.removeprefix("base.")] = array
    model = Model(kind, schema, stored_plan(schema, groups["plan"], KINDS[kind].relative), weights)
    model.ranges = {name: Range(**seen) for name, seen in header.get("ranges", {}).items()}
    calibration = dict(header["calibration"])
    if "sharpness" in calibration:  # Its name before format 3.
        calibration["inverse_temperature"] = calibration.pop("sharpness")
    model.calibration = Calibration(**calibration)
    model.reading, model.about = header["reading"], dict(header["about"])
    tuned_in = [record.get("fab") for record in model.about.get("finetuning", [])]
    model.transferred = any(map(model.learned_elsewhere, tuned_in))
    if "head" not in header:
        return model
    return model.with_head(assemble(header["head"], groups["head"]), *arrays["mixing"].tolist())

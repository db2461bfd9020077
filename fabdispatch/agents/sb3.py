"""A model as the policy of sb3-contrib's `MaskablePPO`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from torch import Tensor, nn

from fabdispatch._util.files import PathLike
from fabdispatch._util.ragged import offsets_of
from fabdispatch.agents.model.model import Model, load_model
from fabdispatch.agents.model.networks import Kernel, Ragged
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.pretrained import PRETRAINED, pretrained
from fabdispatch.decision import Schema
from fabdispatch.errors import InputError


class Encoded(NamedTuple):
    """The legal rows of a batch of observations, as a network reads them, and where they were."""

    features: Tensor
    slots: Tensor
    queues: Ragged
    mask: Tensor


class Critic(nn.Module):
    """A value from the pooled rows. It shares no weights, so learning it disturbs no choice."""

    def __init__(self, model: Model, width: int = 32) -> None:
        super().__init__()
        self.numbers, self.categories = len(model.plan.fill), len(model.plan.slots)
        self.kernel = Kernel(self.numbers, model.plan.slot_count, width)
        self.value = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, batch: Encoded) -> Tensor:
        numbers, slots = batch.features[:, : self.numbers], batch.slots[:, : self.categories]
        rows = self.kernel(numbers, slots).relu()
        return self.value(batch.queues.pool(rows))


def _check_environment(schema: Schema, observation_space: Any) -> None:
    widths = [observation_space[part].shape[-1] for part in ("status", "candidates")]
    if widths != [len(schema.status), len(schema.candidates)]:
        raise InputError("schema does not describe these observations; give the env's own")
    if schema.kind is None:
        raise InputError("a model reads the built-in columns, not those of a feature function")
    if "wait" in schema.places:
        raise InputError("a model scores lots, and cannot choose to wait; drop `allow_wait=`")


def _check_model(model: Model, schema: Schema) -> None:
    """Among other candidates or columns, the same weights would be another policy."""
    model.schema.require_kind(schema.kind, "this model")
    if model.candidates not in (None, schema.candidate_set):
        raise InputError(
            f"the model was trained on {model.candidates} candidates, but the environment offers "
            f"{schema.candidate_set} ones; make it with `candidates={model.candidates!r}`, or "
            f"record the model's log with `candidates={schema.candidate_set!r}`"
        )
    model.bind(schema)


class DispatchPolicy(MaskableMultiInputActorCriticPolicy):
    """A model as the policy of `MaskablePPO`, beside a new critic.

    Give `policy_kwargs={"model": FILE, "schema": env.unwrapped.schema}`. The model's weights go in
    unchanged, and `export` gives them back as a model.

    Args:
        observation_space: The environment's; `MaskablePPO` gives it.
        action_space: Likewise.
        lr_schedule: Likewise.
        model: A model, its file, or "pretrained".
        schema: The environment's columns. They must include the model's, and in a job shop the
            candidate set must be the one that the model was trained on.
        **options: Further arguments of Stable-Baselines3's policies, such as `optimizer_class`.
    """

    def __init__(
        self,
        observation_space: spaces.Dict,
        action_space: spaces.Space,
        lr_schedule: Any,
        model: Model | PathLike | None = None,
        schema: Schema | None = None,
        **options: Any,
    ) -> None:
        if model is None or schema is None:
            raise InputError('give policy_kwargs={"model": FILE, "schema": env.unwrapped.schema}')
        if "use_sde" in options:
            raise InputError("DispatchPolicy is for sb3-contrib's MaskablePPO")
        _check_environment(schema, observation_space)
        self._given = {"model": model, "schema": schema}
        if model == PRETRAINED and schema.kind:
            model = pretrained(schema.kind)
        start = load_model(model).copy()
        _check_model(start, schema)
        if schema.candidate_set:  # A model of a user's table has none yet.
            start.candidates = schema.candidate_set
        self.trainable = Trainable(start)
        self.model = self.trainable.model  # It keeps the starting weights.
        self._binding, self._length = self.model.bind(schema), schema.places["queue_length"][1]
        super().__init__(observation_space, action_space, lr_schedule, **options)

    def _build(self, lr_schedule: Any) -> None:
        # SB3's own would build dense layers over the padded table, and reinitialise all weights.
        self.scorer, self.critic = self.trainable.network, Critic(self.model)
        settings = self.optimizer_kwargs | {"lr": lr_schedule(1)}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._given

    def export(self) -> Model:
        """The policy as it is now, for queues of any length. `save` writes it to a file."""
        return self.trainable.export()

    def encode(self, observation: Any) -> Encoded:
        mask = observation["mask"].bool().clone()
        mask[:, 0] |= ~mask.any(1)  # Pooling needs a row, whatever a wrapper has done.
        parts = observation["status"].float(), observation["candidates"][mask].float(), mask.sum(1)
        status, rows, sizes = (part.cpu().numpy() for part in parts)
        if (status[:, self._length] % 1).any():  # The export would be another policy.
            raise InputError("a model scales its own inputs; give VecNormalize norm_obs=False")
        inputs, offsets = self._binding.rows_of(status, rows, offsets_of(sizes))
        return Encoded(
            *self.trainable.features(inputs, offsets), Ragged(offsets, mask.device), mask
        )

    def logits(self, batch: Encoded) -> Tensor:
        scores = self.scorer(batch.features, batch.slots, batch.queues)
        return self.model.calibration.inverse_temperature * scores

    def distribution(self, logits: Tensor, mask: Tensor, action_masks: Any = None) -> Any:
        padded = logits.new_zeros(mask.shape).masked_scatter(mask, logits)
        if action_masks is not None:
            mask = mask & torch.as_tensor(action_masks, device=mask.device).bool().view_as(mask)
        distribution = MaskableCategoricalDistribution(mask.shape[1]).proba_distribution(padded)
        distribution.apply_masking(mask)
        return distribution

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        batch = self.encode(obs)
        distribution = self.distribution(self.logits(batch), batch.mask, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, self.critic(batch), distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        batch = self.encode(obs)
        distribution = self.distribution(self.logits(batch), batch.mask, action_masks)
        return self.critic(batch), distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any, action_masks: np.ndarray | None = None) -> Any:
        batch = self.encode(obs)
        return self.distribution(self.logits(batch), batch.mask, action_masks)

    def predict_values(self, obs: Any) -> Tensor:
        return self.critic(self.encode(obs))

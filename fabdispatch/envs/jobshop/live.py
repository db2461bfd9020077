"""Random job shops, as `envs.protocol` asks for them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.decision import Decision, Kind, Schema
from fabdispatch.envs.jobshop.shops import SCHEMAS, Shop, features_for


@dataclass(frozen=True)
class LiveShop:
    shop: Shop

    @property
    def time(self) -> float:
        return float(self.shop.state["now"][0])

    def next_decision(self) -> Decision | None:
        return self.shop.decision() if self.shop.size else None

    def start(self, row: int) -> None:
        self.shop.start(row)


@dataclass(frozen=True)
class RandomShops:
    """An instance of this size from this generator for each seed, with this candidate set."""

    generator: str
    jobs: int
    machines: int
    candidates: str
    kind: Kind = "jobshop"

    def __post_init__(self) -> None:
        self.instance(0)  # So that a bad name or size fails now.

    @property
    def size(self) -> int:
        return self.jobs * self.machines

    @property
    def schemas(self) -> Mapping[str, Schema]:
        return {name: replace(own, candidate_set=self.candidates) for name, own in SCHEMAS.items()}

    def features_for(self, policy: object) -> str:
        return features_for(policy)

    def describe(self) -> dict[str, Any]:
        size = f"{self.jobs}x{self.machines}"
        return {"jobshop": size, "generator": self.generator, "candidates": self.candidates}

    def instance(self, seed: int) -> Instance:
        return generate(self.generator, self.jobs, self.machines, seed)

    def begin(self, seed: int, features: str) -> LiveShop:
        return LiveShop(Shop(self.instance(seed), self.candidates, seed % 2**62, features))

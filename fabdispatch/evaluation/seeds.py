"""Which seeds are for testing and which for training. The two never meet."""

from fabdispatch.errors import require_within

# The benchmark's replications, and `evaluate`'s default. Never train or tune on them.
TEST_SEEDS = tuple(range(1_000_000, 1_000_020))
MAX_SEED = 2**32 - 1


def evaluation_seeds(first: int | None, count: int) -> range:
    first = TEST_SEEDS[0] if first is None else first
    require_within("seed", first, 0, MAX_SEED)
    require_within("replications", count, 1, 100_000)
    return range(first, first + count)


def finetuning_seeds(seed: int, use: str, first: int, count: int) -> list[int]:
    """Each use has seeds of its own, which no recording reaches either."""
    start = (1 + ("training", "validation", "report").index(use)) * 2**30 + first
    return [training_seed(seed, episode) for episode in range(start, start + count)]


def training_seed(seed: int, episode: int) -> int:
    """The seed of a training episode: above every seed that `evaluate` accepts."""
    require_within("seed", seed, 0, MAX_SEED)
    return (seed + 2) * 2**32 + episode

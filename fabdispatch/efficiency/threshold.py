"""What makes a shop efficient: an optimal C' below the mean of its size."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.efficiency.features import c_prime
from fabdispatch.efficiency.labels import Label


def class_thresholds(instances: Iterable[Instance], makespans: Iterable[float]) -> dict[str, float]:
    """The mean C' of each size, such as "10x10", under these optimal makespans."""
    ratios = defaultdict(list)
    for instance, makespan in zip(instances, makespans, strict=True):
        ratios[instance.size].append(c_prime(instance, makespan))
    return {size: float(np.mean(own)) for size, own in ratios.items()}


def thresholds_of(labels: list[Label]) -> dict[str, float]:
    """The same of labels. The best makespan known stands in for an unproven optimum."""
    return class_thresholds((x.instance for x in labels), (x.upper for x in labels))

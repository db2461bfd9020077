"""The sample problem in Table 1 of Mirshekarian and Šormaz's paper on scheduling efficiency."""

from fabdispatch.datasets.jobshop.instance import Instance

DURATIONS = [
    [96, 70, 6, 58, 86],
    [37, 26, 23, 14, 34],
    [21, 83, 29, 66, 25],
    [18, 73, 28, 29, 89],
    [87, 41, 32, 77, 77],
]
MACHINES = [  # Counted from 1, as printed.
    [3, 1, 2, 5, 4],
    [3, 2, 1, 4, 5],
    [3, 2, 5, 4, 1],
    [5, 2, 3, 1, 4],
    [5, 2, 3, 4, 1],
]

SAMPLE: Instance = Instance.from_jobs(
    (
        [(machine - 1, duration) for machine, duration in zip(route, times, strict=True)]
        for route, times in zip(MACHINES, DURATIONS, strict=True)
    ),
    name="sample",
)

"""The unit of speed: one timeout of bare SimPy, timed right beside the work it is compared with."""

import random
import statistics
import time

import simpy


def seconds_per_timeout(timeouts=60_000):
    """1,000 callbacks, each rescheduling itself after a random timeout."""
    env, delay = simpy.Environment(), random.Random(0).random

    def again(event):
        env.timeout(delay()).callbacks.append(again)

    for _ in range(1000):
        again(None)
    start = time.process_time()
    for _ in range(timeouts):
        env.step()
    return (time.process_time() - start) / timeouts


def in_timeouts(work, rounds):
    """`work()` returns how many units it did. Gives timeouts a unit, and units a CPU second."""
    yardsticks, seconds, units = [], 0.0, 0
    for _ in range(rounds):
        yardsticks.append(seconds_per_timeout())
        start = time.process_time()
        units += work()
        seconds += time.process_time() - start
    return seconds / units / statistics.mean(yardsticks), units / seconds

"""The peers' side of jobshop_speed.py, which runs it under an interpreter that has peers.txt.

Reads one instance as JSON, a list of (machine, duration) for each job, and writes each peer's
operations scheduled per CPU second. Peers are imported late, so that the other side can share
`per_cpu_second` without having them.
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

EPISODES = 64


def per_cpu_second(work, seconds=1.0):
    """`work()` returns the operations it scheduled. Its first call, which may compile, is free."""
    work()
    operations, start = 0, time.process_time()  # This clock adds up all the process's threads.
    while (spent := time.process_time() - start) < seconds:
        operations += work()
    return operations / spent


def jssenv(jobs):
    """Whole episodes of random legal actions on the bare class, without Gymnasium's wrappers."""
    from JSSEnv.envs import JssEnv

    rows = [(len(jobs), len(jobs[0])), *(np.ravel(job) for job in jobs)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "instance")
        path.write_text("\n".join(" ".join(map(str, row)) for row in rows))
        env = JssEnv({"instance_path": path})
    draw = random.Random(0).random

    def episode():
        observation, done = env.reset(), False
        while not done:
            # Its last action waits, which takes time and schedules nothing.
            legal = observation["action_mask"][:-1].nonzero()[0]
            observation, _, done, _, _ = env.step(int(legal[int(draw() * len(legal))]))
        return int((env.solution >= 0).sum())

    return per_cpu_second(episode)


def jumanji(jobs, ticks=100):
    """Policy, step and restart in one compiled scan, so that Python is out of the loop.

    A step is one tick of the clock, with an action for each machine. A machine waits only when
    no job is legal, since random waiting schedules less and can end an episode early.
    """
    import jax
    import jax.numpy as jnp
    from jumanji.environments.packing.job_shop.env import JobShop
    from jumanji.environments.packing.job_shop.generator import RandomGenerator

    machines, durations = jnp.array(jobs, jnp.int32).transpose(2, 0, 1)
    count, length = machines.shape

    class SameInstance(RandomGenerator):
        def __call__(self, key):
            fields = {"ops_machine_ids": machines, "ops_durations": durations}
            return super().__call__(key).replace(ops_mask=machines >= 0, **fields)

    env = JobShop(SameInstance(count, length, length, int(durations.max())))
    fresh, _ = jax.jit(env.reset)(jax.random.PRNGKey(0))

    def tick(state, priorities):
        # A job is legal on one machine at most, so one draw for each job serves every machine.
        state, step = env.step(state, jnp.where(state.action_mask, priorities, 0).argmax(axis=1))
        return state, step.last()

    def restart(states, done):
        pick = jax.vmap(lambda state, over: jax.lax.cond(over, lambda: fresh, lambda: state))
        return pick(states, done), (~states.ops_mask & done[:, None, None]).sum()

    def tick_all(states, priorities):
        after, done = jax.vmap(tick)(states, priorities)
        # Under vmap a restart is paid for on every tick, so skip it unless an episode ended.
        return jax.lax.cond(done.any(), lambda: restart(after, done), lambda: (after, 0))

    @jax.jit
    def run(states, priorities):
        after, finished = jax.lax.scan(tick_all, states, priorities)
        return after, finished.sum() + states.ops_mask.sum() - after.ops_mask.sum()

    states = jax.tree.map(lambda leaf: jnp.stack([leaf] * EPISODES), fresh)
    rng = np.random.default_rng(0)

    def work():
        nonlocal states
        priorities = 2 + rng.random((ticks, EPISODES, count + 1), np.float32)
        priorities[..., count] = 1
        states, operations = run(states, priorities)
        return int(operations)

    return per_cpu_second(work)


def job_shop_lib(jobs):
    """Non-delay most work remaining: as it comes, and in the fastest of three set-ups."""
    from job_shop_lib import JobShopInstance
    from job_shop_lib.dispatching import rules

    machines, durations = np.transpose(jobs, (2, 0, 1)).tolist()
    instance = JobShopInstance.from_matrices(durations, machines)

    def rate(rule, **options):
        solver = rules.DispatchingRuleSolver(rule, **options)
        return per_cpu_second(lambda: solver.solve(instance).num_scheduled_operations, 0.5)

    default = rate("most_work_remaining")
    tuned = (
        rate(rule, ready_operations_filter="non_immediate_operations")
        for rule in ("most_work_remaining", rules.observer_based_most_work_remaining_rule)
    )
    return {"job-shop-lib, default": default, "job-shop-lib": max(default, *tuned)}


def main():
    jobs = json.load(sys.stdin)
    if hasattr(os, "sched_setaffinity"):
        # On one core JAX spends no CPU time handing work between threads.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(json.dumps({"JSSEnv": jssenv(jobs), **job_shop_lib(jobs), "jumanji": jumanji(jobs)}))


if __name__ == "__main__":
    main()

"""Small fab models as plain dicts, and ways to run them. Times are minutes."""

from fabdispatch.datasets.fab.times import DAY
from fabdispatch.decision import choose
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.rules import FAB_RULES


def step(time, group="m", **keys):
    return {"group": group, "time": time, **keys}


def lots(*steps, at=0, **keys):
    """A lot type with a route of its own, and one lot released at each time in `at`."""
    times = at if isinstance(at, list) else [at]
    return {"steps": list(steps), "releases": [{"at": time} for time in times], **keys}


def shop(groups=None, ranking="fifo", transport=(), **lot_types):
    """A model of these lot types. A group that `groups` does not describe has one tool."""
    routes = {name: keys["steps"] for name, keys in lot_types.items()}
    used = {visit["group"]: {} for route in routes.values() for visit in route}
    return {
        "ranking": ranking,
        "transport": list(transport),
        "groups": used | (groups or {}),
        "routes": routes,
        "lot_types": {
            name: {"route": name} | {key: keys[key] for key in keys if key != "steps"}
            for name, keys in lot_types.items()
        },
    }


def run(model, until=10 * DAY, policy=None, seed=0):
    simulation = model if isinstance(model, Simulation) else Simulation(model, seed)
    simulation.run(until / DAY, policy)
    return simulation


def finishes(model, **options):
    """For each lot type, when its lots leave the fab, in order of release."""
    simulation = run(model, **options)
    done = sorted(simulation.floor.completions)
    return {
        name: [lot.completed for lot in done if lot.lot_type == number]
        for number, name in enumerate(simulation.layout.fab.lot_types)
    }


def first_choice(model, **options):
    simulation = Simulation(model)
    simulation.take_control(**options)
    assert simulation.advance(10 * DAY)
    return simulation


def drive(simulation, until, policy=FAB_RULES["random"]):
    """Choose by hand up to minute `until`."""
    while simulation.advance(until):
        simulation.start(choose(policy, simulation.decision()))
    return simulation


def outcome(simulation):
    """Enough of the state that two runs which chose differently will not agree."""
    floor = simulation.floor
    return (
        floor.completions.copy(),
        floor.totals(),
        [[lot.number for lot in group.waiting] for group in floor.groups],
        [([job.number for job in tool.jobs], tool.wafers, tool.free_at) for tool in floor.tools],
    )


def random_fab(rng, whole=False):
    """A finite model that may use any mechanism. With `whole`, all times are whole minutes."""

    def chance(share=0.3):
        return rng.randint(0, 99) >= 100 * (1 - share)

    def maybe(**keys):
        return {key: value for key, value in keys.items() if chance()}

    def time(low=0):
        fixed = rng.choice([low, low + 1, low + 3, low + 5, low + 10])
        if whole or not chance():
            return fixed
        return rng.choice(
            [
                {"uniform": [low, fixed + 1]},
                {"exponential": fixed + 1},
                {"triangular": [low, fixed, fixed + 2]},
                {"lognormal": [fixed + 1, 2]},
            ]
        )

    def ranking():
        return [rng.choice(list(FAB_RULES)) for _ in range(rng.randint(1, 3))]

    def breakdown():
        clock = rng.choice(["calendar", "busy"])
        return {"uptime": time(15), "repair": time(), "clock": clock} | maybe(first=time())

    def maintenance():
        if chance(0.5):
            return {"every": 40, "duration": time()} | maybe(first=rng.choice([0, 12]))
        return {"every_wafers": 50, "duration": time()} | maybe(first_wafers=rng.choice([0, 30]))

    def group():
        return {"tools": rng.choice([1, 2, 4]), "location": rng.choice("xy")} | maybe(
            load=1,
            unload=2,
            ranking=ranking(),
            wake="least_setup",
            min_run_wait=rng.choice([0, 7, 100]),
            batch_wait=rng.choice([0, 9]),
            cascade=rng.choice([1, 3]),
            breakdowns=[breakdown() for _ in range(rng.randint(1, 2))],
            maintenance=[maintenance() for _ in range(rng.randint(1, 2))],
        )

    def route():
        steps, length = [], rng.randint(1, 6)
        for number in range(1, length + 1):
            visit = step(time(), rng.choice(list(groups))) | maybe(interval=rng.choice([0, 1, 4]))
            if chance(0.5):
                visit |= {"setup": rng.choice("AB")} | maybe(setup_time=rng.choice([0, 6]))
            if chance():
                visit["batch"] = {"min_wafers": rng.choice([1, 6, 9]), "max_wafers": 12}
                if chance(0.5):
                    visit["batch"]["family"] = "shared"
                    visit = dict(families.setdefault(visit["group"], visit))
            else:
                visit |= maybe(per="wafer")
            visit |= maybe(sampling=0.5, rework={"to": rng.randint(1, number), "probability": 0.3})
            if number < length:
                limit = {"to": rng.randint(number + 1, length), "time": rng.choice([0, 5, 20])}
                visit |= maybe(queue_limit=limit)
            if earlier := [k for k, s in enumerate(steps, 1) if s["group"] == visit["group"]]:
                visit |= maybe(same_tool_as=rng.choice(earlier))
            steps.append(visit)
        return steps

    def lot_type(name):
        stream = {"every": time(1), "count": rng.randint(3, 5)} | maybe(at=4, lots=2)
        initial = {"step": rng.randint(1, len(routes[name])), "lots": 2} | maybe(due=-5)
        due = rng.choice([{}, {"lead_time": 30}, {"lead_time": 0} if whole else {"due_factor": 2}])
        return (
            {"route": name, "wafers": rng.choice([3, 4, 6]), "releases": [stream, {"at": 10}]}
            | maybe(priority=1, weight=2.5)
            | ({} if whole and due and "due" not in initial else maybe(wip=[initial]))
            | due
        )

    families = {}
    groups = {f"g{number}": group() for number in range(rng.randint(1, 3))}
    routes = {f"r{number}": route() for number in range(rng.randint(1, 2))}
    for name, keys in groups.items():
        visits = [visit for steps in routes.values() for visit in steps if visit["group"] == name]
        if setups := sorted({visit["setup"] for visit in visits if "setup" in visit}):
            keys["setups"] = [{"time": 3}, {"from": setups[0], "to": setups[-1], "time": 8}]
            keys |= maybe(min_run={setups[0]: 3})
    return {
        "ranking": ranking(),
        "transport": [{"time": time()}] if chance(0.5) else [],
        "groups": groups,
        "routes": routes,
        "lot_types": {
            f"{name}-{k}": lot_type(name) for name in routes for k in range(rng.randint(1, 2))
        },
    }

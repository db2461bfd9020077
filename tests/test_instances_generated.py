import subprocess
import sys

import numpy as np
import pytest

from fabdispatch.datasets.jobshop.generators import GENERATORS, generate, parse_size, taillard
from fabdispatch.datasets.jobshop.sources import load_instance, load_suite
from fabdispatch.errors import InputError


def test_taillard_follows_his_arithmetic():
    # From seed 1 the states are 16807, 282475249 and 1622650073: 0.00001, 0.132 and 0.756 of the
    # modulus. So durations are 1 + (0, 13, 74), and no draw is large enough to swap two machines.
    assert taillard(1, 3, 1, 1).jobs == [[(0, 1), (1, 14), (2, 75)]]


@pytest.mark.parametrize(("kind", "longest"), [("taillard", 99), ("uniform", 100), ("dmu", 200)])
def test_jobs_visit_each_machine_once_with_durations_in_range(kind, longest):
    instance = generate(kind, 400, 7, 2**63)
    assert (np.sort(instance.machines.reshape(400, 7)) == np.arange(7)).all()
    assert (instance.durations.min(), instance.durations.max()) == (1, longest)
    assert instance == generate(kind, np.int64(400), 7, np.uint64(2**63))


def test_dmu_routes_have_two_stages():
    routes = generate("dmu", 100, 7, 0).machines.reshape(100, 7)
    assert set(routes[:, :3].flat) == set(routes[:, 0]) == {0, 1, 2}
    assert set(routes[:, -1]) == {3, 4, 5, 6}


@pytest.mark.parametrize("kind", GENERATORS)
def test_neighbouring_seeds_are_unrelated(kind):
    firsts = [generate(kind, 1, 1, seed).durations[0] for seed in range(500)]
    assert abs(np.corrcoef(firsts[1:], firsts[:-1])[0, 1]) < 0.15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("unifrom", 2, 2, 0), "did you mean 'uniform'"),
        (("dmu", 0, 2, 0), "number of jobs"),
        (("dmu", 2, 2.5, 0), "number of machines"),
        (("dmu", 100_000, 100_000, 0), "limit of 2,000,000 operations"),
        (("dmu", 2, 2, -1), "seed must be"),
        (("dmu", 2, 2, None), "seed must be"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        generate(*arguments)


def test_sizes():
    assert parse_size("15x10") == parse_size(" 15 X 10 ") == (15, 10)
    for text in ("15", "0x3", "3x3x3", "9999x9999"):
        with pytest.raises(InputError):
            parse_size(text)


def test_built_in_names_and_suite():
    first = load_instance("TA01")
    assert (first.name, first.lower_bound, first.best_known) == ("ta01", 1231, 1231)
    assert [one.name for one in load_suite("Taillard")] == [f"ta{n:02}" for n in range(1, 81)]
    with pytest.raises(InputError, match="ta01 to ta80"):
        load_instance("ta81")


def test_a_built_in_name_imports_no_readers():
    code = (
        "import sys; from fabdispatch.datasets.jobshop.sources import load_suite;"
        "load_suite('ta01'); assert not {'pandas', 'pyarrow', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

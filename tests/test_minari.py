import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import fabdispatch
from fabdispatch import InputError
from fabdispatch.agents.export import minari as minari_export
from fabdispatch.agents.export.minari import export_minari
from fabdispatch.cli import commands
from fabdispatch.datasets.fab_files import BUILT_IN

minari = pytest.importorskip("minari")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("minari") / "log.parquet"
    fabdispatch.record(path, "minifab", "spt", decisions=250, warmup=3, workers=1)
    return path


def assert_replays(dataset):
    env = dataset.recover_environment()
    metadata = dataset.storage.get_episode_metadata(range(len(dataset)))
    for episode, about in zip(dataset, metadata, strict=True):
        assert about["total_steps"] == len(episode)
        observation, info = env.reset(seed=about["seed"])
        for step in range(len(episode) + 1):
            assert info["hidden"] == 0
            assert info["cost"] == episode.infos["cost"][step]
            for key, values in observation.items():
                assert np.array_equal(values, episode.observations[key][step])
            if step < len(episode):
                observation, reward, _, _, info = env.step(episode.actions[step])
                assert reward == episode.rewards[step]
        assert episode.truncations.tolist() == [False] * (len(episode) - 1) + [True]
        assert not episode.terminations.any()


@pytest.mark.parametrize("buffer_bytes", [1, 5000, 10**9])
def test_the_dataset_holds_the_logged_choices_and_the_environments_rewards(
    path, monkeypatch, buffer_bytes
):
    monkeypatch.setattr(minari_export, "_BUFFER_BYTES", buffer_bytes)
    log = fabdispatch.read_log(path)

    result = export_minari(path, "fab/mini/spt-v0")

    dataset = minari.load_dataset("fab/mini/spt-v0")
    assert list(minari.list_local_datasets()) == ["fab/mini/spt-v0"]
    assert dataset.total_episodes == result.episodes == len(set(log.episode)) > 1
    assert dataset.total_steps == result.steps == 250
    assert np.array_equal(np.concatenate([episode.actions for episode in dataset]), log.chosen)
    assert_replays(dataset)


def test_the_queue_after_the_last_choice_shows_in_full(path):
    log = fabdispatch.read_log(path)
    longest = np.where(log.episode == log.episode[0], log.sizes, 0).argmax()
    assert longest > 0

    assert export_minari(log.take(np.arange(longest)), "a-v0").max_candidates == log.sizes[longest]


def test_episodes_that_reach_their_horizon_with_paper_columns_and_some_tool_groups(tmp_path):
    groups = list(fabdispatch.load_fab("minifab").groups)[1:]
    settings = {"days": 1, "control": groups, "features": "paper", "workers": 1}
    fabdispatch.record(tmp_path / "log.parquet", "minifab", "random", 60, **settings)

    export_minari(tmp_path / "log.parquet", "a-v0")

    dataset = minari.load_dataset("a-v0")
    assert dataset[0].observations["mask"][-1].any()
    assert_replays(dataset)


def test_a_job_shop_log_gives_whole_episodes_whose_rewards_add_up_to_the_makespan(tmp_path):
    log = tmp_path / "log.parquet"
    fabdispatch.record_jobshop(log, "5x4", "mwr", 40, features="lookahead", workers=1)

    with pytest.raises(InputError, match="takes no `fab=`"):
        export_minari(log, "a-v0", "default")
    export_minari(log, "a-v0")

    dataset = minari.load_dataset("a-v0")
    env, whole = dataset.recover_environment(), range(len(dataset) - 1)
    assert dataset.total_steps == 40 and len(whole) > 2
    for number, about in zip(whole, dataset.storage.get_episode_metadata(whole), strict=True):
        episode = dataset[number]
        instance = fabdispatch.generate("taillard", 5, 4, about["instance_seed"])
        assert -episode.rewards.sum() == fabdispatch.solve(instance, "mwr").makespan
        assert episode.terminations.nonzero()[0].tolist() == [len(episode) - 1]
        assert not episode.truncations.any()
        observation, _ = env.reset(options={"instance": instance})
        assert np.array_equal(observation["candidates"], episode.observations["candidates"][0])
    assert dataset[len(whole)].terminations[-1] != dataset[len(whole)].truncations[-1]


def test_a_look_ahead_rule_is_logged_with_its_columns_and_replays(tmp_path):
    fabdispatch.record(tmp_path / "log.parquet", "minifab", "priority,balance", 60, workers=1)
    log, policy = fabdispatch.read_log(tmp_path / "log.parquet"), "priority,balance"

    export_minari(log, "a-v0")

    policy = fabdispatch.load_policy(policy, "minifab")
    assert [fabdispatch.choose(policy, log[k]) for k in range(60)] == log.chosen.tolist()
    assert_replays(minari.load_dataset("a-v0"))


def test_a_users_fab_must_be_given_and_then_travels_in_the_dataset(tmp_path):
    file, log = tmp_path / "mine.toml", tmp_path / "log.parquet"
    file.write_text(BUILT_IN["minifab"].read_text().replace('name = "minifab"', 'name = "mine"'))
    fabdispatch.record(log, file, "fifo", 50, workers=1)

    with pytest.raises(InputError, match=r"recorded on 'mine'.*`fab=`"):
        export_minari(log, "a-v0")
    export_minari(log, "a-v0", file)
    file.unlink()

    assert_replays(minari.load_dataset("a-v0"))


def test_a_log_that_does_not_replay_is_refused(path, home):
    log = fabdispatch.read_log(path)
    candidates = log.candidates.copy()
    candidates[-1, 1] += 1

    with pytest.raises(InputError, match="not those of 'default'"):
        export_minari(log, "a-v0", "default")
    with pytest.raises(InputError, match=r"decision 249 .* comes out differently"):
        export_minari(replace(log, candidates=candidates), "a-v0")
    for foreign in (replace(log, source={}), "mine.csv"):
        with pytest.raises(InputError, match="only a log from `fabdispatch record`"):
            export_minari(foreign, "a-v0")
    assert list(home.iterdir()) == []


def test_a_dataset_is_never_overwritten_or_written_into(path):
    export_minari(path, "a-v0")

    for name in ("a-v0", "a-v0/inner-v0"):
        with pytest.raises(InputError, match="already exists"):
            export_minari(path, name)
    assert minari.load_dataset("a-v0").total_steps == 250


def test_an_interrupted_export_leaves_nothing(path, home, monkeypatch):
    write = minari_export._write_episode

    def interrupted(*arguments):
        write(*arguments)
        assert minari.list_local_datasets() == {}
        raise KeyboardInterrupt

    monkeypatch.setattr(minari_export, "_write_episode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export_minari(path, "fab/a-v0")
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("name", ["", "expert", "../expert-v0", "my expert-v0", "a/expert-v0"])
def test_a_malformed_id_is_refused(path, name):
    with pytest.raises(InputError, match="not a Minari dataset id"):
        export_minari(path, name)


@pytest.mark.parametrize("module", ["minari.storage", "h5py"])
def test_without_the_extra_the_error_says_how_to_install_it(path, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(InputError, match=r'pip install "\.\[minari\]"'):
        export_minari(path, "a-v0")


def test_the_command_prints_json_and_exits_2_on_bad_input(path):
    arguments = ["minari", str(path), "--dataset", "a-v0", "--json"]

    first, second = (CliRunner().invoke(commands, arguments) for _ in range(2))

    assert json.loads(first.stdout)["steps"] == 250
    assert second.exit_code == 2
    assert "already exists" in second.stderr

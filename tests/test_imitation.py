import math
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch

from fabdispatch import Decision, InputError, choose, dagger, load_model, read_log, rules, train
from fabdispatch.agents.imitation.fitting import choice_loss
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.networks import Ragged
from fabdispatch.decision import Schema


@pytest.fixture(scope="module")
def trained(expert_log, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "vlcnn.safetensors"
    return train(expert_log, path, "vlcnn", epochs=12), path


def test_vlcnn_learns_the_overrides_and_not_just_the_rule(trained):
    result, _ = trained
    assert result.accuracy > 0.75 and result.override_accuracy > 0.6
    assert result.decisions == {"training": 8000, "validation": 1000, "test": 1000}


def test_vlcnn_is_the_papers_network(trained):
    model = trained[0].model
    columns = model.schema.status + model.schema.candidates
    inputs = sum(len(column.categories or [1]) for column in columns)
    # 128 kernels, 256 hidden units and one score; plus one row of zeros for unseen categories.
    expected = (inputs + 1) * 128 + (128 + 1) * 256 + 256 + 1 + 128
    assert sum(weights.size for weights in model.weights.values()) == expected


def test_a_saved_model_scores_alike_one_at_a_time_and_in_bulk(trained, expert_log):
    log = read_log(expert_log).take(np.arange(50))
    loaded = load_model(trained[1])
    singly = np.concatenate([loaded(log[i]) for i in range(50)])
    assert singly == pytest.approx(trained[0].model.score(log), abs=1e-3)


def test_a_model_finds_columns_and_categories_by_name(trained, expert_log):
    decision, model = read_log(expert_log)[5], trained[0].model
    first, *rest = decision.schema.candidates
    table = decision.candidates.copy()
    table[:, 0] = len(first.categories) - 1 - table[:, 0]
    columns = (replace(first, categories=first.categories[::-1]), *rest)[::-1]
    shuffled = Decision(Schema(decision.schema.status, columns), decision.status, table[:, ::-1])
    assert model(shuffled) == pytest.approx(model(decision))


def test_a_model_names_the_columns_it_lacks(trained, paper_log):
    with pytest.raises(InputError, match=r"lack: tool_group, .*slack"):
        trained[0].model(read_log(paper_log)[0])


def test_the_same_seed_gives_the_same_model(paper_log):
    first, again, other = (train(paper_log, epochs=1, seed=seed).curve for seed in (1, 1, 2))
    assert first == again != other


def test_training_stops_early_when_there_is_nothing_to_learn(expert_log):
    log = read_log(expert_log).take(np.arange(600))
    noise = np.random.default_rng(0).integers(log.sizes)
    result = train(replace(log, chosen=noise, rule_choice=noise), model="vlcnn", epochs=200)
    assert len(result.curve) < 100 and result.override_accuracy is None


def test_held_out_data_is_whole_episodes_or_later_in_time(expert_log):
    log = read_log(expert_log)
    *parts, by = split(log)
    episodes = [set(log.episode[part]) for part in parts]
    assert by == "episode" and sum(map(len, episodes)) == len(set(log.episode)) == 10

    one = log.take(np.arange(1000))
    training, validation, test, by = split(one)
    assert by == "time" and (len(training), len(validation), len(test)) == (800, 100, 100)
    assert one.time[training].max() <= one.time[validation].min() <= one.time[test].min()


def test_forced_moves_are_left_out(expert_log):
    log = read_log(expert_log).take(np.arange(30))
    sizes = np.resize([1, 2], 30)
    training, validation, test, _ = split(
        replace(log, offsets=np.r_[0, np.cumsum(sizes)], chosen=0 * sizes)
    )
    assert [*training, *validation, *test] == list(range(1, 30, 2))


def test_ties_earn_their_share():
    scores = np.array([1, 1, 1, 0, 2, 2, 3, 0, 5], np.float32)
    offsets = np.array([0, 4, 7, 9])
    one_each = Choices(np.isin(range(9), [0, 4, 8]), offsets)
    batches = Choices(np.isin(range(9), [0, 1, 3, 4, 6, 7]), offsets)
    assert one_each.credit(scores) == pytest.approx([1 / 3, 0, 1])
    assert batches.credit(scores) == pytest.approx([2 / 3, 1, 0])
    assert batches.guess == pytest.approx([3 / 4, 2 / 3, 1 / 2])


def test_the_softmax_stays_within_each_queue():
    scores = torch.tensor([0, math.log(3), 1000, 1000, 1000])
    offsets = np.array([0, 2, 5])
    queues, chosen = Ragged(offsets), Choices(np.isin(range(5), [1, 4]), offsets)
    loss, _ = choice_loss(scores, queues, chosen)
    assert loss.item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 3)) / 2)
    # If half of all choices are random, the first has chance 3/8 + 1/4, of which 1/4 is random.
    loss, random = choice_loss(scores, queues, chosen, lapse=0.5)
    assert loss.item() == pytest.approx(-(math.log(5 / 8) + math.log(1 / 3)) / 2)
    assert random == pytest.approx((2 / 5 + 1 / 2) / 2)
    # Each row of a batch of two has even odds against the one row that was passed over.
    loss, _ = choice_loss(scores, queues, Choices(np.isin(range(5), [1, 3, 4]), offsets))
    assert loss.item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 2)) / 2)


def test_bad_model_files_are_refused(trained, expert_log, tmp_path):
    data = trained[1].read_bytes()
    newer = data.replace(rb"\"format\": 3", rb"\"format\": 9")
    for content, message in [
        (data[:-100], "cut off"),
        (b"\x80\x04pickle", "another kind"),
        (newer, "upgrade"),
    ]:
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_model(tmp_path / "bad")


def test_bad_training_options_are_refused(expert_log):
    with pytest.raises(InputError, match="also an input"):
        train(expert_log, expert_log)
    with pytest.raises(InputError, match="did you mean 'vlcnn'"):
        train(expert_log, model="vlcn")
    with pytest.raises(InputError, match="cannot be used"):
        train(expert_log, device="abacus")
    with pytest.raises(InputError, match="at least 10"):
        train(read_log(expert_log).take(np.arange(5)))


def test_dagger_labels_the_learners_own_episodes_with_the_teachers_choices(tmp_path):
    result = dagger(
        tmp_path / "model", "default", "cr", 8000, rounds=2, model="vlcnn", epochs=1, workers=1
    )
    log = result.log
    assert len(log) == 8000 and len(set(log.episode)) == 10
    assert all(choose(rules.cr, log[i]) == log.chosen[i] for i in range(0, 8000, 11))

    # Replaying the teacher's choices retraces its own episodes, but not those the learner drove.
    def retraces(seed):
        env, own = gym.make("FabDispatch-v0"), np.flatnonzero(log.episode == seed)
        env.reset(seed=int(seed))
        for index in own:
            if not np.array_equal(env.unwrapped.decision.candidates, log[index].candidates):
                return False
            env.step(log.chosen[index])
        return True

    assert [retraces(seed) for seed in log.episode[[0, 800]]] == [True, False]
    assert load_model(tmp_path / "model").about["log"]["rounds"] == 2


def test_a_model_that_was_asked_while_training_ends_with_its_final_weights(paper_log):
    log, asked = read_log(paper_log), []

    def ask_once(model):
        asked.append(None if asked else model(log[0]))

    model = train(log, model="vlcnn", epochs=3, after_epoch=ask_once).model
    assert model(log[0]) == pytest.approx(model.score(log, np.arange(1)), abs=1e-3)
    assert model(log[0]) != pytest.approx(asked[0], abs=1e-3)

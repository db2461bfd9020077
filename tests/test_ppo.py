import subprocess
import sys

import pytest
from fab_builders import shop, step

import fabdispatch
from fabdispatch import InputError, finetune
from fabdispatch.agents.finetuning import ppo, trainer
from fabdispatch.agents.finetuning.fab import FabProblem
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout

# One tool, 80% busy with lots that take equally long. The heavy ones should go first.
_ARRIVALS = {"steps": [step(20)], "releases": [{"every": {"exponential": 50}}]}
QUEUE = shop(light=_ARRIVALS, heavy=_ARRIVALS | {"weight": 20}) | {"warmup": "0.2 d"}
SMALL = {"fab": QUEUE, "days": 2, "settle": 0, "replications": 6, "shards": 2, "workers": 1}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ppo")
    fabdispatch.record(folder / "log", QUEUE, "fifo", 2000, workers=1)
    fabdispatch.train(folder / "log", folder / "fifo.safetensors", "pooled", epochs=2)
    return folder / "fifo.safetensors"


def test_it_learns_to_put_heavy_lots_first(start):
    result = finetune(start, method="ppo", episodes=200, trade_off=True, **SMALL)

    assert result.improved and result.difference["high"] < 0


def test_a_queue_that_outgrows_the_observation_gets_more_rows_before_any_learning(start):
    episode = Episode.of(Layout(fabdispatch.load_fab(QUEUE)), days=2)
    method = ppo.FabPPO(FabProblem(2, 1, 0, 1, episode, None, ""), fabdispatch.load_model(start))
    method.rows = 2

    method.update(0.0)

    seen, length = method._agent.rollout_buffer.observations, episode.layout.schemas["full"]
    lengths = seen["status"][..., length.places["queue_length"][1]]
    assert lengths.max() > 2 and (seen["mask"].sum(-1) == lengths).all()
    assert method._agent.logger.name_to_value["train/n_updates"] == ppo._EPOCHS


@pytest.mark.parametrize("trade_off", [True, False])
def test_a_checkpoint_resumes_only_with_its_own_settings(start, trade_off, tmp_path, monkeypatch):
    save = trainer.save_checkpoint

    def save_and_die(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "save_checkpoint", save_and_die)
    options = SMALL | {"method": "ppo", "episodes": 1, "replications": 2, "shards": 1}
    with pytest.raises(KeyboardInterrupt):
        finetune(start, tmp_path / "out", trade_off=trade_off, **options)

    with pytest.raises(InputError, match="differs in: trade-off"):
        finetune(start, tmp_path / "out", trade_off=not trade_off, **options)


def test_a_rival_does_not_go_with_a_trade_off(start):
    with pytest.raises(InputError, match="takes no `rival=`"):
        finetune(start, rival="cr", trade_off=True, **SMALL)


def test_evolution_loads_neither_torch_nor_stable_baselines(start):
    program = (
        f"import sys, fabdispatch; fabdispatch.finetune({str(start)!r}, episodes=1, **{SMALL!r});"
        "assert not {'torch', 'stable_baselines3', 'tensorboard'} & set(sys.modules)"
    )

    subprocess.run([sys.executable, "-c", program], check=True)

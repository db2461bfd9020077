import json
import sys
from functools import partial

import numpy as np
import pytest

import fabdispatch
from fabdispatch import rules
from fabdispatch.agents.pretrained import pretrained
from fabdispatch.agents.registry import files_of, labelled, load_jobshop_policy, load_policy
from fabdispatch.decision import (
    Column,
    Decision,
    Schema,
    candidate_set_of,
    choose,
    feature_set_of,
    made_for,
)
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.jobshop.shops import SCHEMAS
from fabdispatch.errors import InputError

FAB = fabdispatch.load_fab("default")
SCHEMA = Layout(FAB).schemas["full"]


def queue_at(group, **columns):
    table = np.zeros((3, len(SCHEMA.candidates)))
    for name, values in columns.items():
        table[:, SCHEMA.places[name][1]] = values
    status = np.zeros(len(SCHEMA.status))
    status[SCHEMA.places["tool_group"][1]] = SCHEMA["tool_group"].code(group)
    return Decision(SCHEMA, status, table)


def test_each_rule_of_a_ranking_breaks_the_ties_of_those_before():
    queue = queue_at("stepper", priority=[0, 1, 1], process_time=[1, 3, 2])

    assert choose(load_policy("priority, SPT"), queue) == 2
    assert choose(load_policy("spt,priority"), queue) == 0


@pytest.mark.parametrize(
    "source",
    [
        "stepper=spt; furnace = priority,fifo ;*=srpt;",
        {"stepper": rules.spt, "furnace": "priority,fifo", "*": "srpt"},
    ],
)
def test_a_policy_may_differ_by_tool_group(source):
    policy, other = load_policy(source), next(g for g in FAB.groups if g not in str(source))
    columns = {"process_time": [3, 2, 1], "priority": [0, 1, 0], "remaining_work": [1, 2, 3]}

    chosen = [choose(policy, queue_at(group, **columns)) for group in ("stepper", "furnace", other)]

    assert chosen == [2, 1, 0]


def test_groups_that_are_not_named_keep_the_fab_s_own_ranking():
    queue = queue_at("furnace", process_time=[3, 2, 1], priority=[0, 1, 0])

    assert choose(load_policy("stepper=spt"), queue) == choose(load_policy("model"), queue) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("steper=spt", "did you mean 'stepper'"),
        ("stepper=spt;stepper=cr", "twice"),
        ("stepper=spt;cr", "GROUP=POLICY"),
        ("stepper=spt,furnace=cr", "GROUP=POLICY"),
        ("priority,fifoo", "did you mean 'fifo'"),
        ("mwr", "for job shops, not fabs"),
        (pretrained("jobshop"), "for job shops, not fabs"),
        (3, "not a policy"),
    ],
)
def test_what_is_no_policy_for_a_fab_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        load_policy(source)


@pytest.mark.parametrize("source", ["atcs", "expert", "spt,mwr", "a=spt", pretrained("fab")])
def test_a_fab_s_policy_is_refused_in_job_shops(source):
    with pytest.raises(InputError, match="for fabs"):
        load_jobshop_policy(source)


def test_a_mapping_is_one_policy_in_a_list_or_with_a_star():
    assert list(labelled([{"stepper": rules.spt}, "cr"])) == ["stepper=spt", "cr"]
    assert list(labelled({"stepper": "spt", "*": "cr"})) == ["stepper=spt;*=cr"]
    assert list(labelled({"mine": "spt"})) == ["mine"]


def test_the_files_behind_a_name_are_known(tmp_path, monkeypatch):
    module, model = tmp_path / "own_rules.py", tmp_path / "a=b,c.safetensors"
    module.write_text("def oldest(d):\n    return d.waiting_time\n")
    model.touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_rules", raising=False)

    assert set(files_of("stepper=priority,own_rules:oldest;*=cr")) == {module}
    assert files_of(str(model), "fifo") == [model]
    assert pretrained("fab") in files_of("pretrained")


def test_a_policy_says_what_it_was_made_for_and_an_expert_built_on_it_follows():
    mine = made_for(candidates="all", features="lookahead")(lambda d: d.hold_up)

    for policy in (mine, fabdispatch.Expert(mine), partial(mine)):
        assert candidate_set_of(policy) == "all"
        assert feature_set_of(policy, SCHEMAS, "basic") == "lookahead"
    assert (candidate_set_of(len), feature_set_of(len, SCHEMAS, "basic")) == (None, "basic")
    with pytest.raises(InputError, match="did you mean 'lookahead'"):
        feature_set_of(made_for(features="look-ahead")(lambda d: 0), SCHEMAS, "basic")


def test_old_files_get_their_kind_and_a_table_with_a_fab_s_names_gets_none():
    assert fabdispatch.read_log("tests/data/log_v1.parquet").schema.kind == "fab"
    assert fabdispatch.load_model("tests/data/adjusted_v2.safetensors").schema.kind == "fab"
    assert fabdispatch.load_model("tests/data/vlcnn_v1.safetensors").schema.kind is None
    old = {"status": [{"name": "tool", "unit": "", "categories": None}], "candidates": []}
    assert Schema.from_json(old, {}).kind is None

    shop = Schema.from_json(old, {"jobshop": "6x6", "candidates": "all"})
    stored = Schema.from_json(json.loads(json.dumps(shop.to_json())))

    assert (stored.kind, stored.candidate_set) == ("jobshop", "all")


@pytest.mark.filterwarnings("error")
def test_a_torch_module_is_a_policy_however_it_reads_the_decision():
    import torch

    layer = torch.nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[1.0, -1.0]])

    class ByName(torch.nn.Module):
        def forward(self, d):
            return layer(torch.stack([torch.as_tensor(d.a), torch.as_tensor(d.b)], 1))

    decision = Decision(Schema((), (Column("a"), Column("b"))), [], [[5, 5], [3, 1], [1, 0]])

    for policy in (layer, ByName(), lambda d: layer(torch.from_numpy(d.candidates))[:, 0]):
        assert choose(policy, decision) == 1

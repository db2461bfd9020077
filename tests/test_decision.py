import copy
import json
import pickle

import numpy as np
import pytest

from fabdispatch.decision import Column, Decision, Schema, choose
from fabdispatch.errors import InputError

SCHEMA = Schema(
    (Column("wip", "lots"),),
    (Column("waiting time", "h"), Column("colour", categories=("red", "green", "blue"))),
)
DECISION = Decision(SCHEMA, [7], [[1.5, 2], [4, 0], [4, 1]])


def test_columns_are_found_by_name():
    assert (DECISION.wip, DECISION.size, len(DECISION)) == (7, 3, 3)
    assert DECISION["waiting time"].tolist() == [1.5, 4, 4]
    assert DECISION.matches("colour", "red", "blue").tolist() == [True, True, False]
    assert [SCHEMA[name].kind for name in ("wip", "colour")] == ["number", "category"]


def test_a_misspelt_column_or_category_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'colour'"):
        DECISION["color"]
    with pytest.raises(InputError, match="did you mean 'green'"):
        DECISION.matches("colour", "gren")
    assert not hasattr(DECISION, "color")


def test_neither_a_policy_nor_the_caller_can_change_a_decision():
    table = np.zeros((1, 2))
    decision = Decision(SCHEMA, [0], table)

    table += 1

    assert not decision.candidates.any()
    with pytest.raises(ValueError, match="read-only"):
        decision.colour[0] = 1


def test_the_highest_score_wins_and_ties_go_to_the_first_row():
    assert choose(lambda d: d["waiting time"], DECISION) == 1
    assert choose(lambda d: [-np.inf] * 3, DECISION) == 0


@pytest.mark.parametrize(
    ("scores", "message"),
    [([np.inf, 0, np.nan], "row 2 a NaN score"), ([1, 2], "each of the 3"), (1, "each of the 3")],
)
def test_bad_scores_are_refused(scores, message):
    with pytest.raises(InputError, match=message):
        choose(lambda d: scores, DECISION)


def test_a_schema_survives_json():
    assert Schema.from_json(json.loads(json.dumps(SCHEMA.to_json()))) == SCHEMA


def test_a_copy_has_the_same_values_and_draw():
    for twin in (copy.deepcopy(DECISION), pickle.loads(pickle.dumps(DECISION))):
        assert np.array_equal(twin.candidates, DECISION.candidates)
        assert 0 <= twin.draw == DECISION.draw < 1


def test_a_category_compares_with_its_name():
    names = ("cold", "hot")
    schema = Schema((Column("wanted", "", names),), (Column("kind", "", names),))
    decision = Decision(schema, [1], [[0], [1], [1]])

    assert decision.wanted == "hot" and decision.wanted != "cold"
    assert (
        (decision.kind == "hot").tolist()
        == (decision.kind == decision.wanted).tolist()
        == [0, 1, 1]
    )
    assert (decision.kind[1:] != "hot").tolist() == [0, 0]
    with pytest.raises(InputError, match="did you mean 'hot'"):
        decision.kind == "hott"  # noqa: B015

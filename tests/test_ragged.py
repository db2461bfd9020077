import math

import numpy as np
import pytest

from fabdispatch._util import ragged

OFFSETS = ragged.offsets_of(np.array([2, 1, 3]))
VALUES = np.array([0, math.log(3), 7, 1000, -5, 1000])


def test_reductions_stay_within_each_group():
    assert ragged.rows_of(OFFSETS, np.array([2, 0])).tolist() == [3, 4, 5, 0, 1]
    assert ragged.owners_of(OFFSETS).tolist() == [0, 0, 1, 2, 2, 2]
    assert ragged.minima(VALUES, OFFSETS).tolist() == [0, 7, -5]
    assert ragged.sums(VALUES > 0, OFFSETS).tolist() == [1, 1, 2]
    assert ragged.argmax(VALUES, OFFSETS).tolist() == [1, 0, 0]
    assert ragged.softmax(VALUES, OFFSETS) == pytest.approx([1 / 4, 3 / 4, 1, 1 / 2, 0, 1 / 2])


@pytest.mark.parametrize(
    ("uniform", "rows"), [(0, [0, 0, 0]), (0.24, [0, 0, 0]), (0.26, [1, 0, 0]), (0.5, [1, 0, 2])]
)
def test_a_draw_falls_where_the_softmax_adds_up_to_it(uniform, rows):
    assert ragged.sample(VALUES, OFFSETS, np.full(3, uniform, float)).tolist() == rows

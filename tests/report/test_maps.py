import json

import numpy as np

from harness.evaluate.maps import difference_map
from harness.store.results import Result
from tests.support import case, result_of, sides_of


def test_each_cell_holds_the_worst_distance_in_its_part_of_the_output():
    expected = np.ones((2, 8, 160), np.float32)
    actual = expected.copy()
    actual[0, 1, 9] = np.nextafter(np.float32(1), np.float32(2))
    actual[0, 2, 10:12] = 2, actual[0, 1, 9]
    actual[1, 7, 159] = np.nan

    rows = difference_map("out", actual, expected).rows

    assert rows == ("1" + "0" * 15, "07" + "0" * 14, *["0" * 16] * 5, "0" * 15 + "8")


def test_a_residual_keeps_its_maps_in_the_journal_and_a_pass_has_none():
    sides, softmax = sides_of(diagnose=False), case("softmax", shape=[3, 1000], dtype="float32")

    residual = result_of(sides, softmax, "fast")

    assert [(m.name, m.shape, len(m.rows)) for m in residual.maps] == [("out", (3, 1000), 3), ("grad", (3, 1000), 3)]
    assert Result.from_fields(json.loads(residual.to_line())) == residual
    assert result_of(sides, case("softmax", shape=[3, 1], dtype="float32")).maps == ()

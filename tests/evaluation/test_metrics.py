import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeasc.evaluation.metrics import chance_of_loss, classification_metrics, mean_rate, proportion

PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40)


@given(PAIRS)
def test_rates_match_their_definitions(pairs):
    truth, predicted = np.array(pairs).T
    found = classification_metrics(truth, predicted, "abcd")
    scores = {}
    for index, label in enumerate("abcd"):
        hits = pairs.count((index, index))
        real, claimed = np.sum(truth == index), np.sum(predicted == index)
        rates = found.classes[label]
        expected = hits / max(claimed, 1), hits / max(real, 1), 2 * hits / max(real + claimed, 1)
        assert (rates.precision, rates.recall, rates.f1) == pytest.approx(expected)
        assert found.confusion[index] == [pairs.count((index, other)) for other in range(4)]
        if real:
            scores[label] = (expected[2], real)
    f1, counts = np.array(list(scores.values())).T
    assert found.averages["macro"].f1 == pytest.approx(f1.mean())
    assert found.averages["weighted"].f1 == pytest.approx(np.average(f1, weights=counts))
    assert found.averages["micro"].f1 == pytest.approx(np.mean(truth == predicted))


def test_intervals_match_worked_examples():
    wilson = proportion([True] * 81 + [False] * 182)
    assert (wilson.low, wilson.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    student = mean_rate([0.6, 0.62, 0.64, 0.66, 0.68])
    assert student.high - student.value == pytest.approx(2.776 * math.sqrt(0.001 / 5), abs=1e-4)
    assert student.brief() == "64.0 ± 3.9"
    assert str(mean_rate([0.5])) == "50.0 %"
    assert mean_rate([1, 1, 0.9]).high == 1


@given(st.integers(0, 12), st.integers(0, 12))
def test_the_paired_test_counts_coin_flips(lost, gained):
    before, after = [1] * lost + [0] * gained + [1, 0], [0] * lost + [1] * gained + [1, 0]
    ways = sum(math.comb(lost + gained, k) for k in range(lost, lost + gained + 1))
    assert chance_of_loss(before, after) == pytest.approx(ways / 2 ** (lost + gained))

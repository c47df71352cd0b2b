import itertools
import random
from collections import Counter, namedtuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeasc import EdgeascError
from edgeasc.data.settings import DataSettings
from edgeasc.data.splits import PARTITIONS, assign_folds, explain_absences, merge_groups, split

Item = namedtuple("Item", "label group fold given", defaults=(None, None))
SETTINGS = DataSettings()


def leaks(items, partitions):
    pairs = {(i.group, p) for i, p in zip(items, partitions, strict=True) if p != "unused"}
    return len(pairs) > len({group for group, _ in pairs})


@given(
    st.lists(st.lists(st.integers(1, 30), min_size=3, max_size=9), min_size=2, max_size=4),
    st.integers(0, 99),
    st.floats(0.01, 0.99),
)
def test_three_groups_put_a_class_in_every_partition(sizes, seed, share):
    items = [
        Item(str(label), f"{label}/{group}")
        for label, groups in enumerate(sizes)
        for group, size in enumerate(groups)
        for _ in range(size)
    ]
    settings = DataSettings(seed=seed, test_share=share)
    partitions = split(items, settings)
    assert not leaks(items, partitions)
    assert len({(i.label, p) for i, p in zip(items, partitions, strict=True)}) == 3 * len(sizes)
    assert split(items[::-1], settings) == partitions[::-1]


@given(
    st.lists(
        st.builds(
            Item,
            st.sampled_from("ab"),
            st.integers(0, 30).map(str),
            st.integers(1, 4),
            st.sampled_from([None, *PARTITIONS]),
        ),
        max_size=30,
    ),
    st.sampled_from([None, 1]),
)
def test_no_given_split_leaks(extra, fold):
    base = [Item(label, f"{label}{n}", 1 + n % 3) for label in "ab" for n in range(9)]
    assert not leaks(base + extra, split(base + extra, SETTINGS, fold))


def test_shares_are_met_in_each_class_and_follow_the_seed():
    items = [
        Item(label, f"{label}{n}") for label, size in (("a", 200), ("b", 50)) for n in range(size)
    ]
    partitions = split(items, SETTINGS)
    assert Counter(partitions[:200]) == {"train": 144, "validation": 16, "test": 40}
    assert Counter(partitions[200:]) == {"train": 36, "validation": 4, "test": 10}
    assert split(items, DataSettings(seed=1)) != partitions


def test_speakers_who_say_every_word_stay_whole():
    items = [Item(str(digit), speaker) for digit in range(10) for speaker in "abcdef"]
    partitions = split(items, SETTINGS)
    assert not leaks(items, partitions)
    assert Counter(partitions) == {"train": 40, "validation": 10, "test": 10}


def test_the_last_fold_is_the_default_and_others_can_be_asked_for():
    items = [Item(label, f"{label}{n}", 1 + n % 3) for label in "ab" for n in range(9)]
    for asked, fold in ((None, 3), (1, 1)):
        assert [p == "test" for p in split(items, SETTINGS, asked)] == [
            i.fold == fold for i in items
        ]
    with pytest.raises(EdgeascError, match=r"no fold 7\. Its folds are 1, 2, 3"):
        split(items, SETTINGS, 7)


def test_a_class_with_too_few_groups_is_trained_on_and_explained():
    items = [Item("rare", "x"), Item("rare", "x"), *(Item("common", str(n)) for n in range(9))]
    partitions = split(items, SETTINGS)
    assert partitions[:2] == ["train", "train"]
    (note,) = explain_absences(items, partitions)
    assert note.startswith("'rare' has no validation or test clips: it comes from 1 group ('x'),")


def test_an_empty_partition_or_an_untrained_class_is_refused():
    with pytest.raises(EdgeascError, match="three are needed"):
        split([Item("a", "x"), Item("b", "y")], SETTINGS)
    items = [Item("a", str(n), given="train") for n in range(5)] + [Item("b", "y", given="test")]
    with pytest.raises(EdgeascError, match="'b' has no train"):
        split(items, SETTINGS)


def test_folds_are_balanced_and_keep_groups_whole():
    items = [Item(label, f"{label}{n // 2}") for label in "ab" for n in range(20)]
    folds = assign_folds(items, 5, seed=0)
    assert not leaks(items, folds)
    assert set(Counter((i.label, f) for i, f in zip(items, folds, strict=True)).values()) == {4}


def test_groups_merge_through_chains():
    merged = merge_groups([{"d", "c"}, {"a", "b"}, {"e"}, {"b", "d"}])
    assert merged == {"a": "a", "b": "a", "c": "a", "d": "a", "e": "e"}


@pytest.mark.parametrize("sizes", [(50, 50, 2), (5, 5, 100, 100), (1, 2, 3, 60, 70)])
@pytest.mark.parametrize("seed", range(4))
def test_uneven_groups_do_not_put_half_a_class_in_validation(sizes, seed):
    items = [Item(c, f"{c}{g}") for c in "abc" for g, n in enumerate(sizes) for _ in range(n)]
    counts = Counter(zip(items, split(items, DataSettings(seed=seed)), strict=True))
    assert max(n for (_, name), n in counts.items() if name == "validation") <= 5


def test_a_split_with_every_class_everywhere_is_found_if_there_is_one():
    rng, possible = random.Random(1), 0
    for _ in range(150):
        holds = [set(rng.sample("abcd", rng.randint(2, 4))) for _ in range(rng.randint(3, 6))]
        items = [
            Item(label, str(group))
            for group, labels in enumerate(holds)
            for label in sorted(labels)
            for _ in range(rng.choice([1, 3, 10, 40]))
        ]
        if any(
            len({(c, p) for labels, p in zip(holds, deal, strict=True) for c in labels}) == 12
            for deal in itertools.product(PARTITIONS, repeat=len(holds))
        ):
            possible += 1
            assert not explain_absences(items, split(items, SETTINGS))
    assert possible > 50


def test_a_class_of_one_group_is_trained_on_in_every_fold():
    items = [Item(label, f"{label}{n}") for label in "ab" for n in range(10)]
    items += [Item("rare", "only")] * 2
    folds = assign_folds(items, 5, seed=0)
    items = [item._replace(fold=fold) for item, fold in zip(items, folds, strict=True)]
    splits = [split(items, SETTINGS, fold) for fold in range(1, 6)]
    assert [Counter(partitions)["test"] for partitions in zip(*splits, strict=True)] == [1] * 20 + [
        0
    ] * 2
    assert all(partitions[-2:] == ["train"] * 2 for partitions in splits)


def test_a_refusal_names_the_fold_and_only_the_classes_at_fault():
    items = [Item("a", f"a{n}", 1 + n % 2) for n in range(8)]
    items += [Item("untested", "u", 1), Item("untrained", "v", 2)]
    with pytest.raises(EdgeascError, match=r"fold 2\):\n  'untrained' has no train[^\n]*$"):
        split(items, SETTINGS)

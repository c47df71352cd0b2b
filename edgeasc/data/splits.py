"""Partitions and folds that never divide a group. Everything here is a pure, seeded function."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, Protocol

from edgeasc.data.settings import DataSettings
from firmware_gen.errors import EdgeascError

Partition = Literal["train", "validation", "test", "unused"]
PARTITIONS: tuple[Partition, ...] = ("train", "validation", "test")
_Groups = dict[str, Counter[str]]  # how many items of each class every group has
_ATTEMPTS = 20  # when groups hold several classes, one order of groups may miss a split that exists


class Item(Protocol):
    """What a split needs to know of a recording or a clip."""

    @property
    def label(self) -> str: ...
    @property
    def group(self) -> str: ...
    @property
    def fold(self) -> int | None: ...
    @property
    def given(self) -> Partition | None: ...


def split(
    items: Sequence[Item], settings: DataSettings, test_fold: int | None = None
) -> list[Partition]:
    """Return each item's partition.

    The test partition is `test_fold`, or else the corpus's own, or else its last fold, or else
    groups drawn to `test_share` of each class. Validation groups are drawn from the rest, unless
    the corpus names them. Where a given split divides a group, the items on the training side
    become "unused".
    """
    fixed = _mend(items, _given(items, settings, test_fold))
    mixed = any(len(classes) > 1 for classes in _groups(items).values())
    attempts = []
    for attempt in range(_ATTEMPTS if mixed else 1):
        partitions = list(fixed)
        seed = f"{settings.seed}/{attempt}"
        if "test" not in fixed:
            _draw(items, partitions, "test", settings.test_share, spare=2, seed=seed)
        if "validation" not in fixed:
            _draw(items, partitions, "validation", settings.validation_share, spare=1, seed=seed)
        attempts.append((len(_absences(items, partitions)), attempt, partitions))
        if not attempts[-1][0]:
            break
    partitions = min(attempts)[2]
    absent = _absences(items, partitions)
    if any(name == "train" for _, name in absent) or not set(PARTITIONS) <= set(partitions):
        lines = "".join(f"\n  {line}" for line in explain_absences(items, partitions))
        raise EdgeascError(f"The recordings cannot be split into train, validation, test:{lines}")
    return partitions


def tested_fold(items: Sequence[Item], settings: DataSettings, asked: int | None) -> int | None:
    """Return the fold that `split` tests on, if it uses folds."""
    folds = sorted({item.fold for item in items if item.fold is not None})
    if asked is not None and asked not in folds:
        known = f"Its folds are {', '.join(map(str, folds))}." if folds else "Omit --test-fold."
        raise EdgeascError(f"The corpus has no fold {asked}. {known}")
    by_fold = settings.split == "official" and len(folds) > 1 and not any(i.given for i in items)
    return folds[-1] if asked is None and by_fold else asked


def assign_folds(items: Sequence[Item], count: int, seed: int) -> list[int]:
    """Deal groups into folds 1 to `count`, with each class spread as evenly as they allow."""
    groups = _groups(items)
    loads: list[Counter[str]] = [Counter() for _ in range(count)]
    fold_of = {}
    for name in sorted(_shuffled(groups, f"{seed}/folds"), key=lambda g: -groups[g].total()):
        crowding = [
            (sum(load[label] * n for label, n in groups[name].items()), load.total())
            for load in loads
        ]
        fold_of[name] = crowding.index(min(crowding))
        loads[fold_of[name]] += groups[name]
    return [fold_of[item.group] + 1 for item in items]


def merge_groups(links: Iterable[Collection[str]]) -> dict[str, str]:
    """Map each linked group to the first name among all that it is linked to, however distantly."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while parent.setdefault(name, name) != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    for names in links:
        roots = {root(name) for name in names}
        parent |= dict.fromkeys(roots, min(roots))
    return {name: root(name) for name in list(parent)}


def explain_absences(items: Sequence[Item], partitions: Sequence[Partition]) -> list[str]:
    """Say, for each class that some partition lacks, why."""
    lacking = defaultdict(list)
    for label, name in _absences(items, partitions):
        lacking[label].append(name)
    groups = Counter(label for label, _ in {(item.label, item.group) for item in items})
    return [
        f"{label!r} has no {' or '.join(names)} clips: "
        + (
            f"it comes from {groups[label]} group{'s' * (groups[label] > 1)}, a group stays in one "
            "partition, and so three are needed. Add recordings from other sources."
            if groups[label] < len(PARTITIONS)
            else f"the corpus's own split, or other classes that share its {groups[label]} groups, "
            "leave none to spare. Add recordings from other sources, or change the split."
        )
        for label, names in lacking.items()
    ]


def _given(items: Sequence[Item], settings: DataSettings, asked: int | None) -> list[Partition]:
    if (fold := tested_fold(items, settings, asked)) is not None:
        return ["test" if item.fold == fold else "train" for item in items]
    return [
        item.given if item.given and settings.split == "official" else "train" for item in items
    ]


def _mend(items: Sequence[Item], partitions: list[Partition]) -> list[Partition]:
    """Leave each group in its last partition only."""
    pairs = list(zip(items, partitions, strict=True))
    last = {item.group: name for name in PARTITIONS for item, own in pairs if own == name}
    return [own if last.get(item.group) == own else "unused" for item, own in pairs]


def _draw(
    items: Sequence[Item],
    partitions: list[Partition],
    name: Partition,
    share: float,
    spare: int,
    seed: str,
) -> None:
    """Move about `share` of each class from train to `name`, leaving `spare` groups if possible."""
    training = [index for index, own in enumerate(partitions) if own == "train"]
    groups = _groups([items[index] for index in training])
    totals = Counter(items[index].label for index in training)
    left = Counter(label for counts in groups.values() for label in counts)
    taken: Counter[str] = Counter()
    chosen = set()

    def error_change(group: str) -> float:
        """Return what taking a group adds to the squared error of the classes' shares."""
        return sum(
            n * (2 * (taken[label] - share * totals[label]) + n) / totals[label] ** 2
            for label, n in groups[group].items()
        )

    def take(group: str, keep: int) -> None:
        if all(left[label] > keep for label in groups[group]):
            chosen.add(group)
            taken.update(groups[group])
            left.subtract(groups[group].keys())

    order = _shuffled(groups, f"{seed}/{name}")
    for group in order:
        if error_change(group) < 0:
            take(group, spare)
    for keep in range(spare, 0, -1):  # a class that got nothing gives its smallest group
        for group in sorted(order, key=lambda group: groups[group].total()):
            if any(not taken[label] for label in groups[group]):
                take(group, keep)
    for index in training:
        if items[index].group in chosen:
            partitions[index] = name


def _groups(items: Sequence[Item]) -> _Groups:
    groups: _Groups = defaultdict(Counter)
    for item in items:
        groups[item.group][item.label] += 1
    return groups


def _shuffled(names: Iterable[str], seed: str) -> list[str]:
    """Order by hash, so that adding a group does not reshuffle the others."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}/{name}".encode()).digest())


def _absences(items: Sequence[Item], partitions: Sequence[Partition]) -> list[tuple[str, str]]:
    present = {(item.label, name) for item, name in zip(items, partitions, strict=True)}
    labels = sorted({item.label for item in items})
    return [(label, n) for label in labels for n in PARTITIONS if (label, n) not in present]

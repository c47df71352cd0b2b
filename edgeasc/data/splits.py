"""Partitions and folds that never divide a group. Everything here is a pure, seeded function."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, Protocol

from edgeasc.data.settings import DataSettings
from firmware_gen.errors import EdgeascError

Partition = Literal["train", "validation", "test", "unused"]
PARTITIONS: tuple[Partition, ...] = ("train", "validation", "test")
_Groups = dict[str, Counter[str]]  # how many items of each class every group has
_Shares = dict[Partition, float]  # of each class, for the partitions that are to be drawn
_ATTEMPTS = 40  # one order of groups may miss a split that exists, or give a lopsided one
_DEALT = 50_000  # groups in all attempts together, since many groups rarely need another
_SLACK = 0.1  # how far a class's share of a partition may be off, without another attempt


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
    shares: _Shares = {} if "test" in fixed else {"test": settings.test_share}
    if "validation" not in fixed:
        shares["validation"] = settings.validation_share * (1 - shares.get("test", 0))
    training = _groups([item for item, own in zip(items, fixed, strict=True) if own == "train"])
    dealt: dict[str, Partition] = {}
    for groups in _unlinked(training):
        dealt |= _deal(groups, shares, settings.seed)
    partitions = [
        dealt[item.group] if own == "train" else own for item, own in zip(items, fixed, strict=True)
    ]
    required = {"train", *set(PARTITIONS).difference(partitions)}
    if faulty := {label for label, name in _absences(items, partitions) if name in required}:
        rows = [row for row, item in enumerate(items) if item.label in faulty]
        lines = explain_absences([items[row] for row in rows], [partitions[row] for row in rows])
        fold = tested_fold(items, settings, test_fold)
        test = "test" if fold is None else f"test (fold {fold})"
        head = f"The recordings cannot be split into train, validation and {test}:"
        raise EdgeascError("\n  ".join([head, *lines]))
    return partitions


def tested_fold(items: Sequence[Item], settings: DataSettings, asked: int | None) -> int | None:
    """Return the fold that `split` tests on, if it uses folds."""
    folds = sorted({item.fold for item in items if item.fold is not None})
    if asked is not None and asked not in folds:
        known = f"Its folds are {', '.join(map(str, folds))}." if folds else "Omit --test-fold."
        raise EdgeascError(f"The corpus has no fold {asked}. {known}")
    by_fold = settings.split == "official" and len(folds) > 1 and not any(i.given for i in items)
    return folds[-1] if asked is None and by_fold else asked


def assign_folds(items: Sequence[Item], count: int, seed: int) -> list[int | None]:
    """Deal groups into folds 1 to `count`, with each class spread as evenly as they allow.

    A class that would lie in one fold alone keeps a group out of all, so that it is always trained.
    """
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
    spread = _totals(load.keys() for load in loads)
    kept = {item.label: item.group for item in items if spread[item.label] == 1}
    untested = set(kept.values())
    return [None if item.group in untested else fold_of[item.group] + 1 for item in items]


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
    groups = defaultdict(set)
    for item in items:
        groups[item.label].add(item.group)
    return [
        f"{label!r} has no {' or '.join(names)} clips: {_scarcity(groups[label])}"
        for label, names in lacking.items()
    ]


def _scarcity(groups: Collection[str]) -> str:
    if len(groups) < len(PARTITIONS):
        return (
            f"it comes from {len(groups)} group{'s' * (len(groups) > 1)} "
            f"({', '.join(map(repr, sorted(groups)))}), a group stays in one partition, and so "
            "three are needed. Add recordings from other sources, or divide a group if its "
            "recordings are independent."
        )
    return (
        f"the corpus's own split, or other classes that share its {len(groups)} groups, "
        "leave none to spare. Add recordings from other sources, or change the split."
    )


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


def _unlinked(groups: _Groups) -> Iterable[_Groups]:
    """Divide groups into sets that share no class, each of which can be dealt by itself."""
    family = merge_groups(groups.values())
    sets: dict[str, _Groups] = defaultdict(dict)
    for name, counts in groups.items():
        sets[family[next(iter(counts))]][name] = counts
    return sets.values()


def _deal(groups: _Groups, shares: _Shares, seed: int) -> dict[str, Partition]:
    """Return the first fair deal or else the best: by classes missed, then by its shares."""
    totals = _totals(groups.values())
    wanted = [(label, name) for label in totals for name in shares]
    attempts = []
    for attempt in range(min(_ATTEMPTS, 2 + _DEALT // len(groups))):
        # The partition drawn first can use up the small groups that the other needs.
        order = sorted(shares, reverse=attempt % 2 == 1)
        dealt: dict[str, Partition] = dict.fromkeys(groups, "train")
        held, rest = {}, 1.0
        for number, name in enumerate(order):
            left = {group: groups[group] for group in groups if dealt[group] == "train"}
            share, spare = shares[name] / rest, len(order) - number
            chosen = _draw(left, share, spare, f"{seed}/{attempt}/{name}", thrifty=attempt % 4 < 2)
            dealt |= dict.fromkeys(chosen, name)
            held[name], rest = _totals(groups[group] for group in chosen), rest - shares[name]
        missed = [name for label, name in wanted if not held[name][label]]
        errors = [held[name][label] / totals[label] - shares[name] for label, name in wanted]
        if not missed and all(abs(error) <= _SLACK for error in errors):
            return dealt
        misfit = math.fsum(error**2 for error in errors)
        attempts.append((len(missed), missed.count("test"), misfit, attempt, dealt))
    return min(attempts)[-1]


def _draw(groups: _Groups, share: float, spare: int, seed: str, *, thrifty: bool) -> set[str]:
    """Choose about `share` of each class, leaving it `spare` groups if possible.

    A class whose groups are all too large still gives one: if `thrifty`, its smallest.
    """
    totals = _totals(groups.values())
    left = _totals(counts.keys() for counts in groups.values())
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

    order = _shuffled(groups, seed)
    for group in order:
        if error_change(group) < 0:
            take(group, spare)
    if thrifty:
        order.sort(key=lambda group: groups[group].total())
    for keep in range(spare, 0, -1):
        for group in order:
            if any(not taken[label] for label in groups[group]):
                take(group, keep)
    return chosen


def _totals(labels: Iterable[Iterable[str]]) -> Counter[str]:
    """Add up counts, or count how many collections hold each label."""
    totals: Counter[str] = Counter()
    for some in labels:
        totals.update(some)
    return totals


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

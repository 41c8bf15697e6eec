"""Chooses where to look: near the worst inputs so far, at every scale, and everywhere else too."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from random import Random
from typing import NamedTuple

from ulpcheck.checks.search.boxes import Boxes, Point
from ulpcheck.checks.search.breeding import NEST_BITS
from ulpcheck.inputs.search_seeds import Seeds

OVER_LIMIT_SCORE = 1 << 31  # Added to the level of an error.
WRONG_CLASS_SCORE = 1 << 32
LISTED, BRED = 98, 99  # In place of a zoom, for sightings that came from no draw.


class Candidate(NamedTuple):
    """The worst input of one draw."""

    score: int
    point: Point
    zoom: int  # The draw's cell was 2^zoom times as short as its box.


class Wish(NamedTuple):
    point: Point
    zoom: int


# The best sightings are kept at four grains. For each: how many, the zoom of a neighbourhood, and a share of the draws.
_FOLLOWED = ((32, 20, 8), (128, 8, 3), (128, 3, 3), (128, 0, 2))
_WRONG_CLASS_SHARE = 2
_ANYWHERE_SHARE = 3
_LANDMARK_SHARE = 1


class _Niches:
    """The best sightings, at most one in each neighbourhood, so that no single place crowds out the rest."""

    def __init__(self, boxes: Boxes, kept: int, zoom: int) -> None:
        """A neighbourhood is 2^zoom times as short as its box."""
        self._boxes, self._kept, self._zoom = boxes, kept, zoom
        self._by_niche: dict[Point, Candidate] = {}
        self.best: list[Candidate] = []

    def _niche(self, point: Point) -> Point:
        shifts = (max(side.bits - self._zoom, 0) for side in self._boxes.around(point).sides)
        return tuple(bits >> shift << shift for bits, shift in zip(point, shifts, strict=True))

    def add(self, candidates: Iterable[Candidate]) -> None:
        bar = self.best[-1].score if len(self.best) == self._kept else 0
        for candidate in candidates:
            if candidate.score > bar:
                niche = self._niche(candidate.point)
                self._by_niche[niche] = max(self._by_niche.get(niche, candidate), candidate)
        self._by_niche = dict(sorted(self._by_niche.items(), key=itemgetter(1), reverse=True)[: self._kept])
        self.best = list(self._by_niche.values())


class Strategy:
    """Every choice follows from the seed and the sightings, by integer arithmetic."""

    def __init__(self, boxes: Boxes, seeds: Seeds, seed: int) -> None:
        self._boxes, self._seeds, self._random = boxes, seeds, Random(seed)
        self._wrong = _Niches(boxes, 64, 0)
        # Breeding reaches larger errors than drawing does in the same place, so the two are ranked apart.
        self._bred = _Niches(boxes, 64, 10)
        self._groups = [(_Niches(boxes, kept, zoom), share) for kept, zoom, share in _FOLLOWED]

    def learn(self, candidates: list[Candidate]) -> list[Candidate]:
        """Returns those that it keeps, which alone would have taught it the same."""
        self._wrong.add(each for each in candidates if each.score >= WRONG_CLASS_SCORE)
        for niches, _ in self._groups:
            niches.add(each for each in candidates if each.score < WRONG_CLASS_SCORE and each.zoom != BRED)
        self._bred.add(each for each in candidates if each.zoom == BRED)
        kept = set(self._wrong.best).union(self._bred.best, *(niches.best for niches, _ in self._groups))
        return sorted(kept.intersection(candidates))

    def _below(self, count: int) -> int:
        return self._random.getrandbits(64 + count.bit_length()) % count

    def _listed(self, count: int) -> Point:
        position = self._below(count)
        return tuple(int(column[position]) for column in self._seeds.inputs)

    def _near(self, point: Point, zoom: int) -> Wish:
        """A place within one cell's length of the point, which may be in another box."""
        reaches = [max(side.bits - zoom, 0) if side.bits else -1 for side in self._boxes.around(point).sides]
        moved = tuple(
            bits + self._below(1 << reach) - self._below(1 << reach) if reach > 0 else bits
            for bits, reach in zip(point, reaches, strict=True)
        )
        return Wish(point if self._boxes.number_of(moved) is None else moved, zoom + 1)

    def _any_zoom(self, point: Point) -> int:
        return self._below(max(self._boxes.around(point).lengths) + 4) - 3

    def _one_of(self, niches: _Niches) -> Candidate:
        """The sighting of rank r is chosen about 1/r as often as the best."""
        return niches.best[self._below(min(2 << self._below(len(niches.best).bit_length()), len(niches.best)))]

    def _follow(self, niches: _Niches) -> Wish:
        _, point, zoom = self._one_of(niches)
        style = self._below(8)
        if zoom == LISTED:
            return self._near(point, self._any_zoom(point))
        if style < 4:  # About the scale that found it; rather wider, or it would shrink round a stroke of luck.
            return self._near(point, zoom + self._below(6) - 4)
        # Error varies mostly at the scale of a routine's tables and polynomials; now and then, down to the last bits.
        return self._near(point, self._below(12) - 2 if style < 7 else self._any_zoom(point))

    def _anywhere(self) -> Wish:
        return Wish(self._listed(len(self._seeds.inputs[0])), 0)

    def _near_a_landmark(self) -> Wish:
        point = self._listed(self._seeds.landmarks)
        return self._near(point, self._any_zoom(point))

    def nests(self) -> Iterator[tuple[Point, int]]:
        """Places to breed in, each with the bits of its cell."""
        groups = [niches for niches, _ in self._groups if niches.best] + [self._bred] * (4 if self._bred.best else 0)
        while groups:
            point = self._one_of(groups[self._below(len(groups))]).point
            yield self._near(point, 2 + self._below(16)).point, NEST_BITS[self._below(len(NEST_BITS))]

    def wishes(self) -> Iterator[Wish]:
        ways: list[Callable[[], Wish]] = [self._anywhere] * _ANYWHERE_SHARE
        ways += [self._near_a_landmark] * (_LANDMARK_SHARE if self._seeds.landmarks else 0)
        for niches, share in (*self._groups, (self._wrong, _WRONG_CLASS_SHARE)):
            ways += [partial(self._follow, niches)] * (share if niches.best else 0)
        while True:
            yield ways[self._below(len(ways))]()

"""Chooses where to look: near the worst inputs so far, at every scale, and everywhere else too."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from random import Random
from typing import NamedTuple

from ulpcheck.checks.search.boxes import Box, Boxes, Point
from ulpcheck.checks.search.breeding import CELL_BITS
from ulpcheck.inputs.search_seeds import Seeds

OVER_LIMIT_SCORE = 1 << 31  # Added to an error code.
WRONG_CLASS_SCORE = 1 << 32
LISTED, BRED = 98, 99  # In place of a zoom, for candidates that came from no draw.


class Candidate(NamedTuple):
    """The worst input of one draw."""

    score: int
    point: Point
    zoom: int  # The draw's cell was 2^zoom times as short as its box.
    output: int = 0  # Which of the function's results it is the worst for.


class Place(NamedTuple):
    """Where to draw next: the cell around a point that is 2^zoom times as short as its box."""

    box: Box
    point: Point
    zoom: int


# The best candidates are kept at four scales. For each: how many, a neighbourhood's zoom, and a share of the draws.
_FOLLOWED = ((32, 20, 8), (128, 8, 3), (128, 3, 3), (128, 0, 2))
_WRONG_CLASS_SHARE = 2
_ANYWHERE_SHARE = 3
_LANDMARK_SHARE = 1


class _Ranking:
    """The best candidates, at most one in each neighbourhood, so that no single place crowds out the rest."""

    def __init__(self, boxes: Boxes, kept: int, zoom: int) -> None:
        """A neighbourhood is 2^zoom times as short as its box."""
        self._boxes, self._kept, self._zoom = boxes, kept, zoom
        self._leaders: dict[Point, Candidate] = {}  # By the first input of their neighbourhood.
        self.best: list[Candidate] = []

    def _neighbourhood(self, point: Point) -> Point:
        sides = zip(point, self._boxes.around(point).sides, strict=True)
        return tuple([pattern & -1 << max(bits - self._zoom, 0) for pattern, (_, bits) in sides])

    def add(self, candidates: Iterable[Candidate]) -> None:
        bar = self.best[-1].score if len(self.best) == self._kept else 0
        for candidate in candidates:
            if candidate.score > bar:
                neighbourhood = self._neighbourhood(candidate.point)
                self._leaders[neighbourhood] = max(self._leaders.get(neighbourhood, candidate), candidate)
        self._leaders = dict(sorted(self._leaders.items(), key=itemgetter(1), reverse=True)[: self._kept])
        self.best = list(self._leaders.values())


class _Rankings:
    """The best candidates for one output. Each output has its own, or the least accurate would draw all the effort."""

    def __init__(self, boxes: Boxes) -> None:
        self.wrong = _Ranking(boxes, 64, 0)
        # Breeding reaches larger errors than drawing does in the same place, so the two are ranked apart.
        self.bred = _Ranking(boxes, 64, 10)
        self.drawn = [(_Ranking(boxes, kept, zoom), share) for kept, zoom, share in _FOLLOWED]

    def add(self, candidates: list[Candidate]) -> set[Candidate]:
        """Returns all that it now holds."""
        self.wrong.add(each for each in candidates if each.score >= WRONG_CLASS_SCORE)
        for ranking, _ in self.drawn:
            ranking.add(each for each in candidates if each.score < WRONG_CLASS_SCORE and each.zoom != BRED)
        self.bred.add(each for each in candidates if each.zoom == BRED)
        return set(self.wrong.best).union(self.bred.best, *(ranking.best for ranking, _ in self.drawn))


class Strategy:
    """Every choice follows from the seed and the candidates, by integer arithmetic."""

    def __init__(self, boxes: Boxes, seeds: Seeds, seed: int, outputs: int) -> None:
        self._boxes, self._seeds, self._random = boxes, seeds, Random(seed)
        self._outputs = [_Rankings(boxes) for _ in range(outputs)]

    def learn(self, candidates: list[Candidate]) -> list[Candidate]:
        """Returns those that it keeps, which alone would have taught it the same."""
        kept: set[Candidate] = set()
        for output, rankings in enumerate(self._outputs):
            kept |= rankings.add([each for each in candidates if each.output == output])
        return sorted(kept.intersection(candidates))

    def _below(self, count: int) -> int:
        return self._random.getrandbits(64 + count.bit_length()) % count

    def _listed(self, count: int) -> Point:
        position = self._below(count)
        return tuple([column.item(position) for column in self._seeds.inputs])

    def _near(self, point: Point, zoom: int) -> Place:
        """A place within one cell's length of the point, which may be in another box."""
        box, moved, is_inside = self._boxes.around(point), list(point), True
        for place, (first, bits) in enumerate(box.sides):
            if bits and bits > zoom:
                moved[place] += self._below(1 << bits - zoom) - self._below(1 << bits - zoom)
                is_inside &= not moved[place] - first >> bits
        if (number := box.number if is_inside else self._boxes.number_of(moved)) is None:
            return Place(box, point, zoom + 1)
        return Place(self._boxes[number], tuple(moved), zoom + 1)

    def _any_zoom(self, point: Point) -> int:
        return self._below(max(self._boxes.around(point).lengths) + 4) - 3

    def _one_of(self, ranking: _Ranking) -> Candidate:
        """The candidate of rank r is chosen about 1/r as often as the best."""
        return ranking.best[self._below(min(2 << self._below(len(ranking.best).bit_length()), len(ranking.best)))]

    def _follow(self, ranking: _Ranking) -> Place:
        _, point, zoom, _ = self._one_of(ranking)
        style = self._below(8)
        if zoom == LISTED:
            return self._near(point, self._any_zoom(point))
        if style < 4:  # About the scale that found it; rather wider, or it would shrink round a stroke of luck.
            return self._near(point, zoom + self._below(6) - 4)
        # Error varies mostly at the scale of a routine's tables and polynomials; now and then, down to the last bits.
        return self._near(point, self._below(12) - 2 if style < 7 else self._any_zoom(point))

    def _anywhere(self) -> Place:
        point = self._listed(len(self._seeds.inputs[0]))
        return Place(self._boxes.around(point), point, 0)

    def _near_a_landmark(self) -> Place:
        point = self._listed(self._seeds.landmarks)
        return self._near(point, self._any_zoom(point))

    def breeding_places(self) -> Iterator[tuple[Place, int, int]]:
        """Each comes with the bits of its cell, in place of a zoom, and the output whose error to breed for."""
        rankings: list[_Ranking] = []
        for own in self._outputs:
            rankings += [ranking for ranking, _ in own.drawn if ranking.best] + [own.bred] * (4 if own.bred.best else 0)
        while rankings:
            parent = self._one_of(rankings[self._below(len(rankings))])
            place = self._near(parent.point, 2 + self._below(16))
            yield place, CELL_BITS[self._below(len(CELL_BITS))], parent.output

    def places(self) -> Iterator[Place]:
        ways: list[Callable[[], Place]] = []
        for own in self._outputs:
            ways += [self._anywhere] * _ANYWHERE_SHARE
            ways += [self._near_a_landmark] * (_LANDMARK_SHARE if self._seeds.landmarks else 0)
            for ranking, share in (*own.drawn, (own.wrong, _WRONG_CLASS_SHARE)):
                ways += [partial(self._follow, ranking)] * (share if ranking.best else 0)
        while True:
            yield ways[self._below(len(ways))]()

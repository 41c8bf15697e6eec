"""Plans the rounds of a search. Each follows from the seed and the candidates of those before, and nothing else."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from ulpcheck.checks.search.boxes import Box, boxes_of
from ulpcheck.checks.search.strategy import Candidate, Strategy
from ulpcheck.checks.search.unvisited import Draw, Leaf, Unvisited
from ulpcheck.inputs.batch import BATCH_SIZE, SHARED_BATCH_SIZE
from ulpcheck.inputs.search_seeds import SMALLEST_ROUND, SearchInputs

_LARGEST_ROUND = 1 << 28
_FAST_GROWTH_UNTIL = 1 << 23
_LARGEST_TASK = 1 << 19
_PASSES = 6  # A cell gives one draw a pass, so requests that fall in the same cell need several.
_GENERATION_BITS = range(12, 16)
# The cost of breeding in one cell, in generations. Most end sooner, but a bred input costs more than a drawn one.
_BREEDING_COST = 10
_LARGEST_POPULATION = 1 << 17
# The inputs that breeding passes over in a cell are never run, so it is only for boxes too large to exhaust.
_LEAST_BITS_TO_BREED = 40


class Task(NamedTuple):
    """A slice of the listed inputs, or draws from distinct cells, or cells to breed in."""

    number: int = 0
    listed: range = range(0)
    draws: Sequence[Draw] = ()
    breeding: Sequence[Draw] = ()
    generation: int = 0  # The most inputs that a breeding cell has in one.
    output: int = 0  # Whose error they are bred for.
    # The tasks of a series are of one kind, and in the order of their places all their cells are distinct and ascend.
    series: tuple[str, int] = ("listed", 0)
    place: int = 0

    @property
    def size(self) -> int:
        bred = len(self.breeding) * self.generation * _BREEDING_COST
        return len(self.listed) + sum(draw.count for draw in self.draws) + bred


class _Request(NamedTuple):
    """For so many inputs of the cell at a path."""

    box: Box
    path: int
    wanted: int
    found: Leaf | None = None


def round_size(inputs_so_far: int) -> int:
    """A small share of all the rounds before. So a search can stop close to any time, however slow its target is."""
    share = inputs_so_far // (6 if inputs_so_far < _FAST_GROWTH_UNTIL else 16)
    return min(max(share, SMALLEST_ROUND), _LARGEST_ROUND)


def _draw_size(round_size: int) -> int:
    """A power of two, for 16 draws or more in a small round, and up to 1024 in a large one."""
    draws = min(max(round_size >> 13, 16), 512)
    return 1 << max((round_size // draws).bit_length() - 1, 0)


class Rounds:
    def __init__(self, inputs: SearchInputs, outputs: int | None = None) -> None:
        """`outputs` is the number of errors to follow, if that is not one for each output."""
        self._seeds, self._boxes = inputs.seeds, boxes_of(inputs)
        self._unvisited = Unvisited(inputs.seed)
        self._strategy = Strategy(self._boxes, self._seeds, inputs.seed, outputs or len(inputs.rules))
        self._listed = 0
        # A small range is listed whole.
        self._open_box = self._boxes.count if len(self._seeds.inputs[0]) == inputs.size else 0

    def learn(self, candidates: list[Candidate]) -> list[Candidate]:
        return self._strategy.learn(candidates)

    def _any_open_box(self) -> Box | None:
        while self._open_box < self._boxes.count:
            if self._unvisited.is_open(box := self._boxes[self._open_box]):
                return box
            self._open_box += 1
        return None

    def _requests(self, size: int) -> list[_Request]:
        each, requests = _draw_size(size), []
        for box, point, zoom in islice(self._strategy.places(), max(size // each, 1)):
            found = self._unvisited.find(box, path := box.path(point), box.depth(zoom), each)
            requests.append(_Request(box, path, each, found))
        return requests

    def _serve(self, requests: list[_Request]) -> tuple[list[Draw], list[_Request]]:
        """One draw from each cell that is asked for, in the order of patterns; and the requests left unmet."""
        by_leaf: dict[Leaf, tuple[Box, int]] = {}
        for box, path, wanted, found in requests:
            if open_box := box if self._unvisited.is_open(box) else self._any_open_box():
                leaf = self._unvisited.find(open_box, path, known=found if open_box is box else None)
                by_leaf[leaf] = open_box, wanted + by_leaf.get(leaf, (0,))[-1]
        draws, unmet = [], []
        for leaf, (box, wanted) in by_leaf.items():
            draws.append(draw := self._unvisited.draw(box, leaf, min(wanted, BATCH_SIZE)))
            if draw.count < wanted:
                unmet.append(_Request(box, draw.path % (1 << draw.depth), wanted - draw.count))
        return _ascending(draws), unmet

    def _populations(self, size: int) -> list[Task]:
        bits = min((max(size, 0) >> 6).bit_length() - 1, _GENERATION_BITS[-1])
        if bits not in _GENERATION_BITS or len(self._seeds.inputs) > 1:
            return []
        by_output: dict[int, list[Draw]] = {}
        generation, places, tasks = 1 << bits, self._strategy.breeding_places(), []
        for (box, point, _), cell_bits, output in islice(places, size // generation // _BREEDING_COST):
            if box.lengths[0] >= _LEAST_BITS_TO_BREED and self._unvisited.is_open(box):
                depth = box.lengths[0] - cell_bits
                leaf = self._unvisited.find(box, box.path(point), depth, generation)
                if leaf[1] >= depth and self._unvisited.left_in(leaf) >= 4 * generation:
                    by_output.setdefault(output, []).append(self._unvisited.draw(box, leaf, None))
        for output, draws in by_output.items():
            draws, step = _ascending(draws), max(min(len(draws) // 4, _LARGEST_POPULATION // generation), 1)
            groups = (draws[start:][:step] for start in range(0, len(draws), step))
            task = Task(generation=generation, output=output, series=("bred", output))
            tasks += [task._replace(breeding=group, place=place) for place, group in enumerate(groups)]
        return tasks

    def next_round(self, inputs_so_far: int) -> list[Task]:
        """Empty once no input is left."""
        size, seeds, drawing = round_size(inputs_so_far), self._seeds, self._any_open_box() is not None
        task_size = min(size // (4 if size < 1 << 16 else 8), _LARGEST_TASK)
        stop = min(max(self._listed, seeds.given) + (size // 2 if drawing else size), len(seeds.inputs[0]))
        listed, self._listed = range(self._listed, stop), stop
        step = min(max(task_size, len(listed) // 8), BATCH_SIZE)
        tasks = [Task(listed=listed[start:][:step]) for start in range(0, len(listed), step)]
        tasks += self._populations((size - len(listed)) * 2 // 3) if drawing else []
        requests = self._requests(max(size - sum(task.size for task in tasks), size // 4)) if drawing else []
        for turn in range(_PASSES):
            draws, requests = self._serve(requests)
            batches = enumerate(_batched(draws, task_size))
            tasks += [Task(draws=batch, series=("drawn", turn), place=place) for place, batch in batches]
            if sum(request.wanted for request in requests) < size // 8:
                break
        # The largest go first, so that the workers end together.
        tasks.sort(key=lambda task: -task.size)
        return [task._replace(number=number) for number, task in enumerate(tasks)]


def shared_batches(tasks: Sequence[Task]) -> list[tuple[Task, ...]]:
    """The tasks in groups that a GPU runs as one, the largest first."""
    groups: list[tuple[Task, ...]] = [(task,) for task in tasks if task.listed]
    others = sorted((task for task in tasks if not task.listed), key=lambda task: (task.series, task.place))
    for _, members in groupby(others, lambda task: task.series):
        series = tuple(members)
        count = min(-(-sum(task.size for task in series) // SHARED_BATCH_SIZE), len(series))
        groups += [series[len(series) * part // count : len(series) * (part + 1) // count] for part in range(count)]
    return sorted(groups, key=len, reverse=True)


def _ascending(draws: list[Draw]) -> list[Draw]:
    return sorted(draws, key=lambda draw: (draw.box.number, f"{draw.path:064b}"[::-1]))


def _batched(draws: list[Draw], size: int) -> Iterator[list[Draw]]:
    batch: list[Draw] = []
    total = 0
    for draw in draws:
        if batch and total + draw.count // 2 > size:
            yield batch
            batch, total = [], 0
        batch.append(draw)
        total += draw.count
    if batch:
        yield batch

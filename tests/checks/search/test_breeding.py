import numpy as np
import pytest

from ulpcheck.checks.search.boxes import Boxes
from ulpcheck.checks.search.breeding import GENERATIONS, Population
from ulpcheck.checks.search.draws import Drawer
from ulpcheck.checks.search.unvisited import Unvisited
from ulpcheck.inputs.extent import extent_of
from ulpcheck.inputs.sample import binade_strata
from ulpcheck.kernels.cpu.columns import CPU
from ulpcheck.numbers.formats import F64

POINT = 0x3FF3456789ABCDEF
SLOPES = [int(root**0.5 % 1 * 2**64) for root in (2, 3, 5, 7, 11, 13, 17, 19)]


def summed_roundings(patterns):
    """Eight rounding errors, each linear in the input modulo 2^16."""
    return sum(patterns * np.uint64(slope) >> np.uint64(48) for slope in SLOPES).astype(np.int64)


def bred(bits, size, drawn_before=0, reserved=()):
    """The inputs that were drawn from a cell, and then those that were bred in it."""
    boxes, unvisited = Boxes([binade_strata(extent_of(F64))]), Unvisited(1)
    box, drawer = boxes.around((POINT,)), Drawer([F64], boxes, (np.array(reserved, np.uint64),))
    cell, tried = unvisited.find(box, box.path((POINT,)), 52 - bits), []
    if drawn_before:
        tried += drawer.inputs([unvisited.draw(box, cell, drawn_before)])[0]
    population = Population([unvisited.draw(box, cell, None)], size, drawer, CPU)
    assert unvisited.left_in(cell) == 0
    alive = np.ones(1, bool)
    for _ in range(GENERATIONS):
        tried.append(patterns := population.pending(alive)[0])
        assert (patterns[1:] > patterns[:-1]).all()
        scores = np.append(np.full(size, -1), summed_roundings(patterns))
        worst = np.argsort(scores, kind="stable")[None, -population.parent_count :]
        population.learn(np.append(np.zeros(size, np.uint64), patterns)[worst], scores[worst], alive)
    return np.concatenate(tried), population.bests()[0]


@pytest.mark.parametrize("bits", [16, 21, 26])
def test_breeding_repeats_no_input_that_was_drawn_reserved_or_bred(bits):
    first = POINT >> bits << bits
    reserved = np.arange(first + 3, first + (1 << bits), 1 << bits - 13, dtype=np.uint64)
    tried, _ = bred(bits, 4096, 1 << min(bits - 1, 19), reserved)
    assert (tried >> np.uint64(bits) == POINT >> bits).all()
    everything = np.sort(np.append(tried, reserved))
    assert (everything[1:] != everything[:-1]).all()


def test_a_hundredth_of_a_cell_finds_one_of_its_five_worst_inputs():
    tried, (score, pattern) = bred(23, 8192)
    scores = summed_roundings(np.arange(1 << 23, dtype=np.uint64) + np.uint64(POINT >> 23 << 23))
    assert len(tried) < len(scores) / 100
    assert score == scores[pattern % (1 << 23)]
    assert (scores > score).sum() < 5

from random import Random

import numpy as np
import pytest

from ulpcheck.checks.search.boxes import Boxes
from ulpcheck.checks.search.draws import Drawer
from ulpcheck.checks.search.unvisited import Unvisited
from ulpcheck.inputs.extent import extent_of
from ulpcheck.inputs.sample import binade_strata
from ulpcheck.numbers.arrays import columns_of, joined
from ulpcheck.numbers.formats import E5M2, F16, F32, F64, I32, U64


def boxes_for(format, *intervals):
    formats = format if isinstance(format, list) else [format] * len(intervals)
    extents = [extent_of(own, each and tuple(each.split())) for own, each in zip(formats, intervals, strict=True)]
    return extents, Boxes([binade_strata(extent) for extent in extents])


def cases(columns):
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("format", "intervals"),
    [
        (F16, ["-3 0.1"]),
        (F32, ["0.9999 1.0003"]),
        (F64, ["0xffefffffffffe123 0xffefffffffffa001"]),
        (U64, ["0xffffffffffffe123 0xffffffffffffffff"]),
        (E5M2, ["-1 1", "0 4"]),
        (F16, ["1 1.2", "2 2.1"]),
        (F16, ["3 3", "-1e-3 1"]),
        (F64, ["1 0x1.0000000000007p0", "2 0x1.00000000003ffp1"]),
        ([F32, I32], ["1 1.00002", "-5 40"]),
        (F16, ["1 1.03", "2 2.01", "4 4.25"]),
        ([F64, E5M2, I32, F16], ["1 0x1.000000000001fp0", "1 3", "7 7", "-2.1 -2"]),
    ],
)
def test_any_order_of_halving_and_drawing_gives_each_input_once(format, intervals):
    (extents, boxes), unvisited, random = boxes_for(format, *intervals), Unvisited(5), Random(1)
    picks = (np.array([random.randrange(extent.size) for _ in range(50)], np.uint64) for extent in extents)
    reserved = sorted(set(cases([extent.nth(pick) for extent, pick in zip(extents, picks, strict=True)])))
    formats = [extent.format for extent in extents]
    drawer, seen = Drawer(formats, boxes, columns_of(reserved, formats)), list(reserved)
    for box in map(boxes.__getitem__, range(boxes.count)):
        while unvisited.is_open(box):
            found = unvisited.find(box, random.getrandbits(62), random.randrange(7))
            drawn = cases(drawer.inputs([unvisited.draw(box, found, random.randrange(1, 300))])[0])
            assert drawn == sorted(drawn)
            assert all(boxes.number_of(case) == box.number for case in drawn[:1] + drawn[-1:])
            seen += drawn
    assert len(seen) == len(set(seen)) == np.prod([extent.size for extent in extents])


@pytest.mark.parametrize(("arity", "zooms"), [(1, [11, 20]), (2, [11, 20]), (3, [8, 14]), (6, [5, 7])])
def test_a_draw_lies_around_the_point_that_was_asked_for(arity, zooms):
    _, boxes = boxes_for(F64, *[None] * arity)
    point, unvisited = ((0x3FF123456789ABCD, 0xC05FEDCBA9876543) * 3)[:arity], Unvisited(0)
    box, drawer = boxes.around(point), Drawer([F64] * arity, boxes, columns_of([], [F64] * arity))
    parts = []
    for zoom in (0, 3, *zooms):
        draw = unvisited.draw(box, unvisited.find(box, box.path(point), box.depth(zoom)), 4096)
        parts.append(drawer.inputs([draw])[0])
        assert box.zoom(draw.depth) == zoom
        for column, bits in zip(parts[-1], point, strict=True):
            assert set((column >> np.uint64(52 - zoom)).tolist()) == {bits >> 52 - zoom}
            chance = max(0.1, 2 / len(np.unique(column)) ** 0.5)  # The first of many arguments has few values.
            for place in range(52 - zoom):
                assert abs((column >> np.uint64(place) & np.uint64(1)).mean() - 0.5) < chance
    assert len(set(cases(joined(*parts)))) == 4 * 4096

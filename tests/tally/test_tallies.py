import json
import random
from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ulpcheck.records.result import Case
from ulpcheck.tally.finding_intervals import MAX_CELLS, Cells, rows_of
from ulpcheck.tally.keyed_totals import KeyedTotals
from ulpcheck.tally.tally import REGION_JOINS, Tally
from ulpcheck.tally.worst_cases import LARGEST, WORST

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)


def cells_of(numbers, arity):
    numbers = np.array(numbers, np.uint32)
    width = 32 // arity
    arguments = tuple(numbers >> width * place & (1 << width) - 1 for place in reversed(range(arity)))
    return Cells.of(width, 0, rows_of(arguments, arguments, (numbers ^ 5,), np.ones(len(numbers), np.int64)))


def tally_of(numbers, arity):
    cases = [Case(f"0x{n:08x}", "0x0", "0x0", n % 7 / 2, over_limit=n % 5 == 0) for n in numbers if n % 11 == 0]
    regions = KeyedTotals(
        REGION_JOINS, np.zeros(1, np.uint64), np.array([[len(numbers), 0, 0, 0, max(numbers)]], float)
    )
    cells = {"over-limit": cells_of(numbers, arity)}
    return Tally(Counter(inputs=len(numbers)), regions, cells, WORST.leaders(cases), LARGEST.leaders(cases))


@seeded
@given(st.integers(0, 2**32), st.integers(8, 20_000), st.integers(15, 32), st.sampled_from([1, 2, 4]))
def test_any_split_and_any_order_of_merging_give_one_tally(seed, count, bits, arity):
    generator = random.Random(seed)
    numbers = generator.sample(range(1 << bits), count)
    cuts = sorted(generator.sample(range(1, count), 6))
    parts = [tally_of(numbers[start:stop], arity) for start, stop in zip([0, *cuts], [*cuts, count], strict=True)]
    while len(parts) > 1:
        generator.shuffle(parts)
        stored = json.loads(json.dumps(parts.pop().to_dict()))
        parts[0].add(Tally.from_dict(stored))
    assert parts[0].to_dict() == tally_of(numbers, arity).to_dict()


@seeded
@given(st.integers(0, 2**32), st.integers(1, 20_000), st.integers(15, 32))
def test_cells_are_the_finest_that_fit(seed, count, bits):
    numbers = sorted(random.Random(seed).sample(range(1 << bits), count))
    cells = cells_of(numbers, 1)
    assert cells.shift == next(k for k in range(32) if len({n >> k for n in numbers}) <= MAX_CELLS)
    groups = {}
    for number in numbers:
        groups.setdefault(number >> cells.shift, []).append(number)
    found = [(*cells.first(row, 1), *cells.last(row, 1), count) for row, count in enumerate(cells.rows[:, -1].tolist())]
    assert found == [(group[0], group[-1], len(group)) for group in groups.values()]


def test_intervals_join_neighbours_and_then_the_smallest_gaps():
    cells = cells_of([1, 2, 3, 10, 11, 100, 103], 1)
    assert cells.intervals() == [(0, 2), (3, 4), (5, 5), (6, 6)]
    assert cells.intervals(2) == [(0, 4), (5, 6)]

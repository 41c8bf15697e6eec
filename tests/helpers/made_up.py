"""Results built by hand, for tests of whatever reads or renders one."""

from dataclasses import replace

from ulpcheck.records.result import (
    Batch,
    Bin,
    Case,
    Classes,
    Coverage,
    Finding,
    LimitRecord,
    Region,
    Result,
    SpecialOutcome,
)


def binades(error):
    starts = [sign | field << 23 for sign in (0, 1 << 31) for field in range(255)]
    return [Region(f"0x{s:08x}", f"0x{s + 0x7FFFFF:08x}", 1 << 23, 0, 0, 0, error(s >> 23 & 255)) for s in starts]


def passing(**changes):
    result = Result(
        target="mine.c:my_tan",
        function="tan",
        format="f32",
        result_format="f32",
        verdict="pass",
        coverage=Coverage(True, 1 << 32, planned=1 << 32, input_set="all"),
        limit=LimitRecord("1 ULP", "--max-ulp", 1.0),
        max_ulp=0.75000001,
        misrounded=1003,
        classes=Classes(correct=(1 << 32) - 1003, misrounded=1003),
        worst=[Case("0x40490fdb", "0x33bbbd2f", "0x33bbbd2e", 0.75000001, "8.7422776573e-08")],
        histogram=[Bin(0.5, 4_278_189_077), Bin(0.625, 1000), Bin(0.75, 0), Bin(1, 3), Bin(2, 0), Bin(None, 0)],
        special_cases=[
            SpecialOutcome("tan(-0) is -0", "0x80000000", "0x80000000", "0x80000000", True),
            SpecialOutcome("tan(inf) is NaN", "0x7f800000", "0x7fc00000", "0x7fc00000", True, ["invalid"], True),
        ],
        findings=[],
        by_binade=binades(lambda field: 0.751 if field == 128 else 0.5 if field > 115 else 0.001),
        command="ulpcheck run mine.c:my_tan --exhaustive --max-ulp 1",
        environment={"python": "3.11.2"},
        timing={"seconds": 7.25, "jobs": 2},
    )
    return replace(result, **changes)


def failing(**changes):
    case = Case("0x3fc90fda", "0x4b4a1bdb", "0x4b4a1bd9", 2.25, "13245401.6", over_limit=True)
    result = passing(
        verdict="fail",
        reasons=["1 result is over the limit"],
        max_ulp=2.25,
        worst=[case],
        histogram=[Bin(0.5, 4_278_189_077), Bin(1, 1002), Bin(2, 0), Bin(4, 1), Bin(None, 0)],
        findings=[Finding("over-limit", 1, case.input, [[case.input, case.input]], fails=True, examples=[case])],
    )
    result.by_binade[127] = replace(result.by_binade[127], max_ulp=2.25, over_limit=1)
    return replace(result, **changes)


def lane_dependent():
    batch = Batch(["0x00800000", "0x4cbebc20"], lane=0, offset=1, stride=2, alone="0x00800000")
    case = Case("0x00800000", "0x3bffff55", "0x00800000", 5.5e42, over_limit=True, batch=batch)
    finding = Finding("lane-dependent", 1, case.input, [[case.input, case.input]], examples=[case])
    return failing(max_ulp=case.ulp, worst=[case], findings=[finding], options={"cflags": "-O2 -mfma", "samples": 9})


def two_arguments():
    def pattern(field, fill=0):
        return f"0x{field << 52 | fill:016x}"

    regions = [
        Region(
            [pattern(x), pattern(y)], [pattern(x + 127, 2**52 - 1), pattern(y + 127, 2**52 - 1)], 9, 1, 0, 0, x / 2e3
        )
        for x in range(0, 1920, 128)
        for y in range(0, 1920, 128)
    ]
    pair = [pattern(1800, 0x123456789ABCD), pattern(100, 0xFEDCBA9876543)]
    case = Case(pair, pattern(3, 0x123456789ABCD), pattern(3, 0x123456789ABCE), 0.9)
    return passing(
        function="pow",
        format="f64",
        result_format="f64",
        coverage=Coverage(False, 1 << 32, "search", 1 << 32, seed=0, input_set="search", rounds=12),
        max_ulp=0.9,
        worst=[case],
        special_cases=[SpecialOutcome("pow(x, 0) is 1 for any x, even a NaN", pair, case.output, case.expected, False)],
        findings=[Finding("out-of-range", 2, pair, [[pair, pair]], examples=[case])],
        by_binade=regions,
    )

"""Writes a program over tiles of 32-bit results as a CUDA kernel, in which one thread scores each tile.

The results come from memory, or from a function that is compiled into the same kernel. Either way a warp gets 32
neighbouring ones at a time, and shared memory hands them to their tile's thread. So no total need cross threads.
"""

from pathlib import Path

from ulpcheck.kernels.cuda.writer import HELPERS, Writer, c_type, from_bits
from ulpcheck.kernels.graph import TOTALS, Value
from ulpcheck.kernels.program import Program

# ulpcheck_tiles(start, stop, stage, first, has_previous, results, arrays..., parameters...), for tiles start to stop.
ENTRY = "ulpcheck_tiles"
THREADS = 256
# A tile's first result is compared with the last of the tile before. So a kernel that makes its results is launched
# twice: at first it makes only the end of each tile.
ENDS, SCORING = range(2)
GIVEN = ("first", "r0", "previous r")  # The arrays that are not passed.
_UNFLAGGED = frozenset({"add", "sub", "mul", "div", "fma", "min", "max", "lt", "le", "eq", "ne", "abs", "neg"})
_UNFLAGGED |= {"floor", "trunc"}
_JOINS = {"sum": "add", "least": "min", "greatest": "max"}

_SCORER = """\
namespace ulpcheck_scorer {{
{helpers}
#ifdef __CUDA_ARCH__
constexpr unsigned warp = 32;
#else
constexpr unsigned warp = 1;
#endif
template <bool makes, class Source> static __device__ __forceinline__ void score(Source source, {parameters}) {{
__shared__ unsigned staged[{threads}][warp + 1];
const unsigned lane = threadIdx.x % warp, base = start + blockIdx.x * blockDim.x + threadIdx.x - lane;
const unsigned row = min(base + lane, stop - 1);
auto stage_results = [&](unsigned place, bool make) {{
  unsigned (*const own)[warp + 1] = staged + threadIdx.x - lane;
  if (make) {{
#pragma unroll 4
    for (unsigned other = 0, at = base * {tile} + place + lane; other < warp; ++other, at += {tile})
      own[other][lane] = results[at] = source(first + at);
  }} else {{
#pragma unroll 8
    for (unsigned other = 0; other < warp; ++other)
      own[other][lane] = results[min(base + other, stop - 1) * {tile} + place + lane];
  }}
}};
const bool scores = !makes || stage == {scoring};
unsigned previous = scores ? (results + row * {tile})[-1] : 0;
{declare}
{prelude}
#pragma unroll 1
for (unsigned done = scores ? 0 : {tile} - warp; done < {tile}; done += warp) {{
stage_results(done, makes && (!scores || done < {tile} - warp));
if (!scores) return;
__syncwarp();
if (!(row | done | has_previous)) previous = staged[threadIdx.x][0];
#pragma unroll {unrolled}
for (unsigned step = 0; step < warp; ++step) {{
const unsigned place = done + step, at = row * {tile} + place, result = staged[threadIdx.x][step];
{body}
previous = result;
}}
__syncwarp();
}}
if (base + lane < stop) {{
{store}
}}
}}
}}
"""
_ENTRY = """
extern "C" __global__ void __launch_bounds__({threads}, 2) {entry}({parameters}) {{
  ulpcheck_scorer::score<{makes}>([](unsigned ulpcheck_x) {{ return {call}; }}, {names});
}}
"""


class _TileWriter(Writer):
    """Where an operand is NaN, a sign, a minimum or a maximum may differ from the CPU's. Such a tile is not used."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.arrays = {name: f"ulpcheck_array{slot}" for slot, name in enumerate(program.arrays) if name not in GIVEN}

    def expression(self, node: Value) -> str | None:
        if node.op not in TOTALS and node.args and node.args[0].type.kind == "f":
            if node.op in _UNFLAGGED or (node.op == "convert" and node.type.kind == "f"):
                return f"ieee_{node.op}({', '.join(f'v{arg.id}' for arg in node.args)})"
            if node.op not in ("view", "copysign", "convert"):
                raise NotImplementedError(f"{node.op} cannot be kept from a target's flags")
        return self.access(node, [f"v{arg.id}" for arg in node.args]) if node.op in TOTALS else super().expression(node)

    def total(self, node: Value, args: list[str]) -> str:
        own, kind = f"total{list(self.program.totals).index(node.detail)}", self.program.totals[node.detail].kind
        if node.type.kind == "f":
            return f"{own} = ieee_{'fma' if len(args) > 1 else _JOINS[kind]}({', '.join(args)}, {own});"
        return f"{own} += {args[0]};" if kind == "sum" else f"{own} = {_JOINS[kind]}({own}, {args[0]});"

    def access(self, node: Value, args: list[str]) -> str | None:
        match node.op:
            case "load" | "scalar":
                return dict(zip(GIVEN, ("first", "result", "previous"), strict=True))[node.detail]
            case "shared":
                return f"{self.arrays[node.detail]}[row]"
            case "window":
                return f"{self.arrays[node.detail]}[{args[0]} + place]"
            case "parameter":
                return from_bits(node.type, f"ulpcheck_parameter{node.detail}")
            case "index":
                return "at"
            case op if op in TOTALS:
                self.lines.append(self.total(node, args))
                return None
        return super().access(node, args)


def to_tile_kernel(program: Program, call: str | None, tile: int) -> tuple[str, str]:
    """The scorer, and the kernel that runs it. Between them goes whatever `call` needs.

    `call` is an expression that gives the result for the pattern `ulpcheck_x`. The tiles must then fill whole blocks,
    since every thread of a block calls it together. Without it, the results are read from memory.
    """
    writer = _TileWriter(program)
    prelude, body = writer.text_of(writer.prelude_of(program.body)), writer.text_of(program.body)
    fixed = dict.fromkeys(("start", "stop", "stage", "first", "has_previous"), "unsigned") | {"results": "unsigned *"}
    own = {name: f"{c_type(program.arrays[array])} *__restrict__" for array, name in writer.arrays.items()}
    own |= {f"ulpcheck_parameter{slot}": "unsigned long long" for slot in range(len(program.parameters))}
    passed = {f"ulpcheck_{name}": type for name, type in fixed.items()} | own
    totals = list(enumerate(program.totals.items()))
    scorer = _SCORER.format(
        helpers=HELPERS + Path(__file__).with_name("unflagged.cuh").read_text() + writer.tables(),
        parameters=", ".join(f"{type} {name}" for name, type in (fixed | own).items()),
        threads=THREADS,
        tile=tile,
        scoring=SCORING,
        unrolled=8 if len(program.body.nodes) < 16 else 2,
        declare="\n".join(
            f"{'float' if total.type.kind == 'f' else 'unsigned'} total{slot} = "
            f"{from_bits(total.type, hex(total.neutral_bits))};"
            for slot, (_, total) in totals
        ),
        prelude=prelude,
        body=body,
        store="\n".join(f"{writer.arrays[name]}[row] = total{slot};" for slot, (name, _) in totals),
    )
    return scorer, _ENTRY.format(
        threads=THREADS,
        entry=ENTRY,
        parameters=", ".join(f"{type} {name}" for name, type in passed.items()),
        makes=str(call is not None).lower(),
        call=call or "0u",
        names=", ".join(passed),
    )

"""Writes a program that keeps totals for each row of 32-bit results as a CUDA kernel.

The results come from memory, or from a function that is compiled into the same kernel, and are then stored too. Either
way a warp gets 32 neighbouring ones at a time. A tile is scored by one thread, to which shared memory hands them, so no
total need cross threads. A longer row is shared by a block, and its totals must be integers.
"""

from pathlib import Path

from ulpcheck.kernels.cuda.segments import ATOMICS
from ulpcheck.kernels.cuda.writer import HELPERS, Writer, c_type, from_bits
from ulpcheck.kernels.graph import TOTALS, Value
from ulpcheck.kernels.program import Program

THREADS = 256
LONGEST_TILE = 1 << 10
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
{frame}
}}
}}
"""
# A tile's first result is compared with the last of the tile before, so the end of each tile is made first.
_BY_THREAD = """\
__shared__ unsigned staged[{threads}][warp + 1];
const unsigned lane = threadIdx.x % warp, base = start + blockIdx.x * blockDim.x + threadIdx.x - lane;
const unsigned row = min(base + lane, stop - 1);
unsigned (*const own)[warp + 1] = staged + threadIdx.x - lane;
auto stage_results = [&](unsigned place, bool make) {{
  const unsigned last = (stop - 1) * {length} + place + lane, from = base * {length} + place + lane;
  if (make) {{
#pragma unroll 4
    for (unsigned other = 0; other < warp; ++other) {{
      const unsigned at = min(from + other * {length}, last);
      own[other][lane] = results[at] = source(first + at);
    }}
  }} else {{
#pragma unroll 8
    for (unsigned other = 0; other < warp; ++other) own[other][lane] = results[min(from + other * {length}, last)];
  }}
  __syncwarp();
}};
unsigned previous = (results + row * {length})[-1];
if (makes) {{
  const unsigned before = source(first + max(min(base, stop) * {length}, warp) - warp + lane);
  if (lane == warp - 1) own[0][warp] = before;
  stage_results({length} - warp, true);
  if (row) previous = lane ? own[lane - 1][warp - 1] : own[0][warp];
  __syncwarp();
}}
{declare}
{prelude}
#pragma unroll 1
for (unsigned done = 0; done < {length}; done += warp) {{
stage_results(done, makes && done < {length} - warp);
if (!(row | done | has_previous)) previous = own[lane][0];
#pragma unroll 4
for (unsigned step = 0; step < warp; ++step) {{
const unsigned place = done + step, at = row * {length} + place, result = own[lane][step];
{body}
previous = result;
}}
__syncwarp();
}}
if (base + lane < stop) {{
{store}
}}
"""
_BY_BLOCK = """\
const unsigned row = start + blockIdx.x;
{declare}
{prelude}
__shared__ unsigned joined[{total_count}];
if (!threadIdx.x) {{
{share}
}}
__syncthreads();
#pragma unroll 4
for (unsigned place = threadIdx.x; place < {length}; place += blockDim.x) {{
const unsigned at = row * {length} + place, result = makes ? results[at] = source(first + at) : results[at];
{body}
}}
{join}
__syncthreads();
if (!threadIdx.x) {{
{unshare}
{store}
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


def entry_for(length: int) -> str:
    """It takes (start, stop, first, has_previous, results, arrays..., parameters...), for rows from start to stop."""
    return "block_of_results" if length > LONGEST_TILE else "ulpcheck_tiles"


def blocks_for(length: int, rows: int) -> int:
    return rows if length > LONGEST_TILE else -(-rows // THREADS)


def to_tile_kernel(program: Program, call: str | None, length: int) -> tuple[str, str]:
    """The scorer for rows of this length, and the kernel that runs it. Between them goes whatever `call` needs.

    `call` is an expression that gives the result for the pattern `ulpcheck_x`. Every thread of a block calls it
    together. Without it, the results are read from memory.
    """
    writer = _TileWriter(program)
    prelude, body = writer.text_of(writer.prelude_of(program.body)), writer.text_of(program.body)
    fixed = dict.fromkeys(("start", "stop", "first", "has_previous"), "unsigned") | {"results": "unsigned *"}
    own = {name: f"{c_type(program.arrays[array])} *__restrict__" for array, name in writer.arrays.items()}
    own |= {f"ulpcheck_parameter{slot}": "unsigned long long" for slot in range(len(program.parameters))}
    passed = {f"ulpcheck_{name}": type for name, type in fixed.items()} | own
    totals = [
        {
            "slot": slot,
            "array": writer.arrays[name],
            "type": "float" if total.type.kind == "f" else "unsigned",
            "neutral": from_bits(total.type, hex(total.neutral_bits)),
            "atomic": ATOMICS[total.kind],
        }
        for slot, (name, total) in enumerate(program.totals.items())
    ]

    def for_each_total(line: str) -> str:
        return "\n".join(map(line.format_map, totals))

    frame = (_BY_BLOCK if length > LONGEST_TILE else _BY_THREAD).format(
        threads=THREADS,
        length=length,
        declare=for_each_total("{type} total{slot} = {neutral};"),
        prelude=prelude,
        body=body,
        store=for_each_total("{array}[row] = total{slot};"),
        total_count=len(totals),
        share=for_each_total("joined[{slot}] = total{slot};"),
        join=for_each_total("{atomic}(joined + {slot}, total{slot});"),
        unshare=for_each_total("total{slot} = joined[{slot}];"),
    )
    scorer = _SCORER.format(
        helpers=HELPERS + Path(__file__).with_name("unflagged.cuh").read_text() + writer.tables(),
        parameters=", ".join(f"{type} {name}" for name, type in (fixed | own).items()),
        frame=frame,
    )
    return scorer, _ENTRY.format(
        threads=THREADS,
        entry=entry_for(length),
        parameters=", ".join(f"{type} {name}" for name, type in passed.items()),
        makes=str(call is not None).lower(),
        call=call or "0u",
        names=", ".join(passed),
    )

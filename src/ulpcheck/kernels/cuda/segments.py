"""Writes a program that keeps totals as a CUDA kernel, with a block for each segment."""

from collections.abc import Mapping

from ulpcheck.kernels.cuda.writer import HELPERS, Writer, c_type, common_nodes, from_bits
from ulpcheck.kernels.graph import TOTALS, Type, Value, f64
from ulpcheck.kernels.program import Program, Total

# kernel(int64 segments[][3], uint64 first, arrays..., uint64 parameters...), with a block for each segment.
ENTRY = "kernel"
THREADS = 256
SEGMENT_SIZE = 1 << 13  # At most.
READ_AHEAD = 8 * THREADS  # A kernel may read this many bytes past the end of an array, and ignores them.
_BLOCKS_PER_MULTIPROCESSOR = 3  # Holds a thread to 80 registers, so that only the rare paths spill.
_TOTALS_IN_REGISTERS = 12
ATOMICS = {"sum": "atomicAdd", "greatest": "atomicMax", "least": "atomicMin"}


def joined(total: Total, left: str, right: str) -> str:
    if total.kind == "sum":
        return f"{left} + {right}"
    return f"{left} {'>' if total.kind == 'greatest' else '<'} {right} ? {left} : {right}"


def _stands_alone(when: Value) -> bool:
    """Whether a `when` gives nothing back, and needs nothing of its lane but its condition."""
    blocks, made, used = [when.detail[0]], {when.args[0].id}, []
    for block in blocks:
        used += block.results
        for node in block.nodes:
            made.add(node.id)
            used += node.args
            blocks += [node.detail[0]] if node.op == "when" else []
    return len(when.args) == 1 and not when.args[0].uniform and all(each.uniform or each.id in made for each in used)


class _KernelWriter(Writer):
    """A total is kept in the block's shared memory. Where the common path adds to it, a register collects it first.

    A float total has a register on every path, and its threads are joined in a fixed order.
    """

    def __init__(self, program: Program, known: Mapping[str, str]) -> None:
        super().__init__(program)
        self.known = known
        self.arrays = {name: f"array{slot}" for slot, name in enumerate(program.arrays)}
        ranked = (
            (depth, node.op != "count", node.detail)
            for depth, node in common_nodes(program.body)
            if node.op in TOTALS and node.type.kind != "f"
        )
        self.floats = {slot: each for slot, each in enumerate(program.totals.values()) if each.type.kind == "f"}
        common = dict.fromkeys(name for *_, name in sorted(ranked))
        self.in_registers = {
            list(program.totals).index(name): program.totals[name] for name in list(common)[:_TOTALS_IN_REGISTERS]
        }
        self.constants: list[int] = []
        self.deferred: Value | None = None
        self.streamed: dict[str, Type] = {}  # What the common path loads. It does so a lane ahead.

    def expression(self, node: Value) -> str | None:
        """An instruction holds only the upper word of a float64. From constant memory the whole costs no more."""
        if node.op != "constant" or node.type != f64 or not node.detail & 0xFFFFFFFF:
            return super().expression(node)
        self.constants.append(node.detail)
        return from_bits(f64, f"constants[{len(self.constants) - 1}]")

    def when(self, node: Value) -> None:
        """One rare block that stands alone is run after the loop, whose registers it then does not compete for."""
        if self.rare or self.deferred is not None or not node.detail[1] or not _stands_alone(node):
            return super().when(node)
        self.deferred = node
        self.lines.append(f"if (v{node.args[0].id}) queue[atomicAdd(&queued, 1u)] = at - start;")

    def deferred_text(self) -> str:
        if self.deferred is None:
            return ""
        self.lines, self.uniforms, self.in_registers = [f"const bool v{self.deferred.args[0].id} = true;"], set(), {}
        super().when(self.deferred)
        return "\n".join(self.lines)

    def total(self, node: Value, value: str) -> str:
        slot, kind = list(self.program.totals).index(node.detail), node.op
        if total := self.floats.get(slot) or self.in_registers.get(slot):
            own = f"total{slot}"
            return f"count({own}, {value});" if kind == "count" else f"{own} = {joined(total, value, own)};"
        if kind == "count":
            return f"if ({value}) atomicAdd(totals + {slot}, 1u);"
        return f"{ATOMICS[kind]}(totals + {slot}, {value});"

    def access(self, node: Value, args: list[str]) -> str | None:
        match node.op:
            case "load" | "scalar" if node.detail in self.known:
                return self.known[node.detail]
            case "load":
                array = self.arrays[node.detail]
                if not self.rare:
                    self.streamed[array] = node.type
                return f"{array}_now" if not self.rare else f"{array}[at]"
            case "scalar":
                return f"{self.arrays[node.detail]}[0]"
            case "row":
                return f"{self.arrays['rows']}[segment[2] * {self.program.row_width} + {node.detail}]"
            case "parameter":
                return from_bits(node.type, f"parameter{node.detail}")
            case "index":
                return "at"
            case "store":
                self.lines += [] if node.detail in self.known else [f"{self.arrays[node.detail]}[at] = {args[0]};"]
                return None
            case "count" | "sum" | "greatest" | "least":
                self.lines.append(self.total(node, args[0]))
                return None
        return super().access(node, args)

    def module(self) -> str:
        program = self.program
        prelude, body = self.text_of(self.prelude_of(program.body)), self.text_of(program.body)
        parameters = [f"{c_type(type)} *{self.arrays[name]}" for name, type in program.arrays.items()]
        parameters += [f"unsigned long long parameter{slot}" for slot in range(len(program.parameters))]
        totals, own = list(program.totals.values()), self.in_registers
        deferred = self.deferred_text()
        streamed = self.streamed.items()
        shifted = [array for name, array in self.arrays.items() if name.startswith("previous")]
        return _KERNEL.format(
            helpers=HELPERS + self.tables(),
            entry=ENTRY,
            threads=THREADS,
            blocks=_BLOCKS_PER_MULTIPROCESSOR,
            parameters=", ".join(parameters),
            totals=len(totals),
            constants=", ".join(map(hex, self.constants or [0])),
            neutral=", ".join(hex(0 if each.type.kind == "f" else each.neutral_bits) for each in totals),
            prefetch="\n".join(f"prefetch({array}, start, stop);" for array in self.streamed if array not in shifted),
            first="\n".join(f"{c_type(type)} {array}_next = {array}[start + threadIdx.x];" for array, type in streamed),
            next="\n".join(
                f"const {c_type(type)} {array}_now = {array}_next;\n{array}_next = ({array} + at)[THREADS];"
                for array, type in streamed
            ),
            declare="\n".join(
                f"{c_type(each.type)} total{slot} = {from_bits(each.type, f'{each.neutral_bits:#x}ull')};"
                for slot, each in (own | self.floats).items()
            ),
            prelude=prelude,
            body=body,
            deferred=deferred,
            segment_size=SEGMENT_SIZE if deferred else 1,
            collect="\n".join(f"{ATOMICS[each.kind]}(totals + {slot}, total{slot});" for slot, each in own.items()),
            floats=max(len(self.floats), 1),
            join_warps="\n".join(
                _JOIN_WARP.format(place=place, slot=slot, joined=joined(each, "other", f"total{slot}"))
                for place, (slot, each) in enumerate(self.floats.items())
            ),
            join_block="\n".join(
                _JOIN_BLOCK.format(place=place, slot=slot, joined=joined(each, "other", "total"))
                for place, (slot, each) in enumerate(self.floats.items())
            ),
            summary_type=c_type(program.summary_type),
            summary=self.arrays["summary"],
        )


_JOIN_WARP = """\
for (int away = min(THREADS, 32) / 2; away; away /= 2) {{
  const auto other = __shfl_xor_sync(~0u, total{slot}, away);
  total{slot} = {joined};
}}
if (threadIdx.x % 32 == 0) by_warp[{place}][threadIdx.x / 32] = total{slot};"""
_JOIN_BLOCK = """\
if (threadIdx.x == {place} % THREADS) {{
  double total = by_warp[{place}][0];
  for (int warp = 1; warp < THREADS / 32; ++warp) {{
    const double other = by_warp[{place}][warp];
    total = {joined};
  }}
  line[{slot} * gridDim.x] = total;
}}"""
# The compiler turns an atomic on one address into a warp's reduction and a single atomic.
_KERNEL = """\
{helpers}
#ifndef THREADS
#define THREADS {threads}
#endif
static __device__ const unsigned neutral[] = {{{neutral}}};
__constant__ unsigned long long constants[] = {{{constants}}};
#ifdef __CUDA_ARCH__
template <class T> static __device__ __forceinline__ void prefetch(const T *array, unsigned start, unsigned stop) {{
#pragma unroll 1
  for (unsigned at = start + 128 / sizeof(T) * threadIdx.x; at < stop; at += 128 / sizeof(T) * THREADS)
    asm volatile("prefetch.global.L2 [%0];" :: "l"(array + at));
}}
// One predicated instruction, where the compiler would make three.
static __device__ __forceinline__ void count(unsigned &total, bool condition) {{
  asm("{{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, 1; }}" : "+r"(total) : "r"((unsigned)condition));
}}
#endif
extern "C" __global__ void __launch_bounds__(THREADS, {blocks})
{entry}(const long long *__restrict__ segments, unsigned long long first, {parameters}) {{
__shared__ unsigned totals[{totals}], queued;
__shared__ double by_warp[{floats}][(THREADS + 31) / 32];
__shared__ unsigned short queue[{segment_size}];
if (threadIdx.x == 0) queued = 0;
const long long *segment = segments + 3 * blockIdx.x;
const unsigned start = segment[0], stop = segment[1];
{prefetch}
#pragma unroll 1
for (unsigned slot = threadIdx.x; slot < {totals}; slot += THREADS) totals[slot] = neutral[slot];
{first}
{declare}
{prelude}
__syncthreads();
#pragma unroll 1
for (unsigned at = start + threadIdx.x; at < stop; at += THREADS) {{
{next}
{body}
}}
__syncwarp();
{collect}
__syncthreads();
#pragma unroll 1
for (unsigned position = threadIdx.x; position < queued; position += THREADS) {{
const unsigned at = start + queue[position];
{deferred}
}}
__syncwarp();
{join_warps}
__syncthreads();
{summary_type} *line = {summary} + blockIdx.x;
#pragma unroll 1
for (unsigned slot = threadIdx.x; slot < {totals}; slot += THREADS) line[slot * gridDim.x] = totals[slot];
__syncthreads();
{join_block}
}}
"""


def to_cuda_kernel(program: Program, known: Mapping[str, str]) -> str:
    """A kernel that keeps totals. `known` replaces arrays by expressions in `first` and the lane's index `at`.

    What is stored to one of those is dropped. The summary is written column by column, since the host reads it so.
    """
    return _KernelWriter(program, known).module()

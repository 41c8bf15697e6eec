"""Writes a program that stores columns, and keeps no totals, as a CUDA kernel. It follows `columns.cuh`."""

from ulpcheck.kernels.cuda.writer import HELPERS, Writer, c_type
from ulpcheck.kernels.graph import Value
from ulpcheck.kernels.program import Program

ENTRY = "block_map"
_KERNEL = """\
{helpers}
KERNEL {entry}(const Segment *segments, unsigned count, {parameters}) {{
const unsigned row = own_segment(segments, count);
const Segment segment = segments[row];
const unsigned start = segment.start + (blockIdx.x - segment.first_block) * PIECE;
{prelude}
BETWEEN(at, start, min(start + PIECE, segment.stop)) {{
{body}
}}
}}
"""


class _MappingWriter(Writer):
    def access(self, node: Value, args: list[str]) -> str | None:
        match node.op:
            case "load" | "gather":
                return f"column_{node.detail}[{args[0] if args else 'at'}]"
            case "row":
                return f"column_rows[row * {self.program.row_width} + {node.detail}]"
            case "index":
                return "at"
            case "store":
                self.lines.append(f"column_{node.detail}[at] = {args[0]};")
                return None
        return super().access(node, args)


def to_mapping_kernel(program: Program) -> str:
    """Its parameters after the segments are the program's arrays."""
    writer = _MappingWriter(program)
    return _KERNEL.format(
        helpers=HELPERS + writer.tables(),
        entry=ENTRY,
        parameters=", ".join(f"{c_type(type)} *__restrict__ column_{name}" for name, type in program.arrays.items()),
        prelude=writer.text_of(writer.prelude_of(program.body)),
        body=writer.text_of(program.body),
    )

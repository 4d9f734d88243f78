"""Dot products of rows of bytes, on which every correlation rests.

Recent x86 processors multiply 64 pairs of bytes in one instruction, but the compiler never chooses
it, so here it is asked for by name. Everywhere else the plain loop is vectorised well enough.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .kernels import helper

# A line of the cache. A load that straddles two takes twice as long.
ROW_BYTES = 64
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# Bytes that the instruction takes at once, or 0 if there is none.
WIDTH = 64 if "+avx512vnni" in _FEATURES else 32 if "+avxvnni" in _FEATURES else 0


def empty_rows(count: int, samples: int) -> np.ndarray:
    """int8 rows with room for `samples`, each of which fills whole lines of the cache."""
    length = -(-samples // ROW_BYTES) * ROW_BYTES
    room = np.empty(count * length + ROW_BYTES, np.int8)
    return room[-room.ctypes.data % ROW_BYTES :][: count * length].reshape(count, length)


@helper
def products(
    rows: np.ndarray, i: int, others: np.ndarray, which: np.ndarray, count: int, out: np.ndarray
) -> None:
    """Write out[n] = rows[i] @ others[which[n]] for n < count. Both are int8 and contiguous."""
    last = count - 1
    for n in range(0, count, 4):
        b, c, d = min(n + 1, last), min(n + 2, last), min(n + 3, last)
        found = _four(rows, i, others, (which[n], which[b], which[c], which[d]))
        out[n], out[b], out[c], out[d] = found


@helper
def _four_by_loop(rows: np.ndarray, i: int, others: np.ndarray, four: tuple) -> tuple:
    a = b = c = d = np.int32(0)
    for s in range(rows.shape[1]):
        x = np.int32(rows[i, s])
        a, b = np.int32(a + x * others[four[0], s]), np.int32(b + x * others[four[1], s])
        c, d = np.int32(c + x * others[four[2], s]), np.int32(d + x * others[four[3], s])
    return a, b, c, d


@intrinsic
def _four_by_instruction(_: Any, *arguments: Any) -> tuple:
    return types.UniTuple(types.int32, 4)(types.StarArgTuple.from_types(arguments)), _emit


def _emit(context: Any, builder: ir.IRBuilder, signature: Any, values: tuple) -> ir.Value:
    """The instruction takes one side unsigned. So 128 is added to the others' bytes, and the
    product with a row of 128s is taken off again."""
    kinds, (rows, i, others, four) = signature.args[0], cgutils.unpack_tuple(builder, values[0])
    word = ir.IntType(32)
    lanes = ir.VectorType(word, WIDTH // 4)
    module = builder.module
    multiply, total = (
        cgutils.get_or_insert_function(module, ir.FunctionType(result, given), name)
        for result, given, name in (
            (lanes, [lanes] * 3, f"llvm.x86.avx512.vpdpbusd.{8 * WIDTH}"),
            (word, [lanes], f"llvm.vector.reduce.add.v{WIDTH // 4}i32"),
        )
    )
    rows, others = (
        context.make_array(kinds[k])(context, builder, x) for k, x in ((0, rows), (2, others))
    )
    length = builder.extract_value(rows.shape, 1)

    def load(array: Any, row: ir.Value, kind: Any, at: ir.Value) -> ir.Value:
        first = builder.mul(context.cast(builder, row, kind, types.intp), length)
        place = builder.gep(array.data, [builder.add(first, at)])
        return builder.load(builder.bitcast(place, lanes.as_pointer()), align=1)

    high = lanes([0x80808080] * lanes.count)
    sums = [cgutils.alloca_once(builder, lanes) for _ in range(5)]
    for each in sums:
        builder.store(lanes(None), each)
    with cgutils.for_range_slice(builder, length.type(0), length, length.type(WIDTH)) as (at, _):
        own = load(rows, i, kinds[1], at)
        raised = [
            builder.xor(load(others, j, kinds[3].dtype, at), high)
            for j in cgutils.unpack_tuple(builder, four)
        ]
        for each, other in zip(sums, [*raised, high], strict=True):
            builder.store(builder.call(multiply, [builder.load(each), other, own]), each)
    *found, excess = (builder.load(each) for each in sums)
    found = [builder.call(total, [builder.sub(each, excess)]) for each in found]
    return context.make_tuple(builder, signature.return_type, found)


_four = _four_by_instruction if WIDTH else _four_by_loop

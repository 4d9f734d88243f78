"""Sums of products of sparse rows whose entries come in runs, a vector's worth at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..numerics.kernels import helper

# The entries of a block.
BLOCK = 8


@helper
def add_squares(
    rows: np.ndarray, columns: np.ndarray, count: int, weight: float, normal: np.ndarray
) -> None:
    """Add weight * rows.T @ rows, for three rows, to the upper triangle of `normal`.

    The rows hold `count` blocks, of which the k-th belongs at columns[k]. They ascend, and may
    overlap in their zeros. The last row of `normal`, and its lower triangle, are left undefined.
    """
    for k in range(count):
        for i in range(min(BLOCK, len(normal) - 1 - columns[k])):
            at = np.uint64(BLOCK * k + i)
            factors = weight * rows[0, at], weight * rows[1, at], weight * rows[2, at]
            if factors[0] != 0 or factors[1] != 0 or factors[2] != 0:
                add_row(factors, rows, columns, k, count, normal, columns[k] + i)


@helper
def add_row(
    factors: tuple[float, float, float],
    rows: np.ndarray,
    columns: np.ndarray,
    first: int,
    count: int,
    target: np.ndarray,
    row: int,
) -> None:
    """Add factors @ rows, from block `first` on, to one row of `target`. Both are float64 and
    contiguous. A block that runs past the end of that row adds its zeros to the next."""
    for k in range(np.uint64(first), np.uint64(count)):
        _add_block(factors, rows, BLOCK * k, target, row * target.shape[1] + columns[k])


@intrinsic
def _add_block(_: Any, *arguments: Any) -> tuple:
    """Numba unrolls so short a loop, and then does not vectorise it."""
    return types.void(types.StarArgTuple.from_types(arguments)), _emit


def _emit(context: Any, builder: ir.IRBuilder, signature: Any, values: tuple) -> None:
    kinds = signature.args[0]
    factors, rows, source, target, place = cgutils.unpack_tuple(builder, values[0])
    rows, target = (
        context.make_array(kinds[k])(context, builder, x) for k, x in ((1, rows), (3, target))
    )
    vector, zeros = (
        ir.VectorType(ir.DoubleType(), BLOCK),
        ir.VectorType(ir.IntType(32), BLOCK)(None),
    )

    def block(array: Any, at: ir.Value) -> ir.Value:
        return builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer())

    total = builder.load(block(target, place), align=8)
    for factor in cgutils.unpack_tuple(builder, factors):
        first = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
        each = builder.shuffle_vector(first, first, zeros)
        total = builder.fadd(total, builder.fmul(each, builder.load(block(rows, source), align=8)))
        source = builder.add(source, builder.extract_value(rows.shape, 1))
    builder.store(total, block(target, place), align=8)

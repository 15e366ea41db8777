"""A register-tiled matrix product with a fused finish, written as portable LLVM vector code.

Each output is its start plus one multiply-add per input, in input order, whatever the tile's shape.
So a row's result never depends on the rows beside it.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

_ROOMY = binding.get_host_cpu_features().get("avx512f", False)
LANES = 16 if _ROOMY else 8  # floats in a vector; layers are padded to whole vectors
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# How sums are finished. The last two multiply by an activation's slope where its output is `gate`.
LINEAR, TANH, RELU, TANH_SLOPE, RELU_SLOPE = range(5)

# tanh(x) = x P(x²) / Q(x²), a minimax fit on |x| <= 7.9, beyond which float32 tanh is 1.
_TANH_LIMIT = 7.9
_TANH_P = (1.0, 0.134498625, 0.00357808696, 2.20081119e-05, 1.54062583e-08)
_TANH_Q = (1.0, 0.46783191, 0.0261888067, 0.000342216135, 8.59007094e-07)


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [value] * LANES)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(fused, [a, b, c])


def _broadcast(builder: Any, value: Any) -> Any:
    blank = ir.Constant(_VECTOR, ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    return builder.shuffle_vector(first, blank, lanes)


def _tanh(builder: Any, x: Any) -> Any:
    for beyond, limit in ((">", _constant(_TANH_LIMIT)), ("<", _constant(-_TANH_LIMIT))):
        x = builder.select(builder.fcmp_ordered(beyond, x, limit), limit, x)
    square = builder.fmul(x, x)

    def horner(coefficients: tuple[float, ...]) -> Any:
        total = _constant(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = _multiply_add(builder, total, square, _constant(coefficient))
        return total

    return builder.fdiv(builder.fmul(x, horner(_TANH_P)), horner(_TANH_Q))


def _finished(builder: Any, finish: int, total: Any, gate: Any) -> Any:
    """`gate` is an address, read only for a slope."""
    if finish in (LINEAR, TANH):
        return _tanh(builder, total) if finish == TANH else total
    output = total if finish == RELU else builder.load(gate, align=4, typ=_VECTOR)
    if finish == TANH_SLOPE:
        slope = _multiply_add(builder, builder.fneg(output), output, _constant(1))
        return builder.fmul(total, slope)
    return builder.select(builder.fcmp_ordered("<=", output, _constant(0)), _constant(0), total)


def _tile(rows: int, vectors: int) -> Any:
    """-> a function for the `rows` x `vectors` piece of `product` at a given row and column."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, w, start, y, gate = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True
            )
        )
        x_row, x_step, w_row, start_row, y_row = cgutils.unpack_tuple(builder, arguments[1])
        inner, finish, top, left = arguments[2:]
        own_rows = [builder.add(top, top.type(row)) for row in range(rows)]

        def at(base: Any, row: Any, step: Any, column: Any) -> Any:
            return builder.gep(base, [builder.add(builder.mul(row, step), column)])

        def addresses(base: Any, row: Any, step: Any) -> list[Any]:
            columns = [builder.add(left, left.type(n * LANES)) for n in range(vectors)]
            return [builder.bitcast(at(base, row, step, c), _VECTOR.as_pointer()) for c in columns]

        def load(base: Any, row: Any, step: Any) -> list[Any]:
            return [builder.load(a, align=4, typ=_VECTOR) for a in addresses(base, row, step)]

        sums = [
            [cgutils.alloca_once_value(builder, part) for part in load(start, row, start_row)]
            for row in own_rows
        ]
        with cgutils.for_range(builder, inner) as loop:
            weights, column = load(w, loop.index, w_row), builder.mul(loop.index, x_step)
            for row, totals in zip(own_rows, sums, strict=True):
                spread = _broadcast(builder, builder.load(at(x, row, x_row, column)))
                for total, weight in zip(totals, weights, strict=True):
                    more = _multiply_add(builder, spread, weight, builder.load(total))
                    builder.store(more, total)

        done = builder.append_basic_block()
        switch = builder.switch(finish, done)
        for kind in range(RELU_SLOPE + 1):
            builder.position_at_end(block := builder.append_basic_block())
            switch.add_case(finish.type(kind), block)
            for row, totals in zip(own_rows, sums, strict=True):
                places = zip(addresses(y, row, y_row), addresses(gate, row, y_row), strict=True)
                for total, (target, own_gate) in zip(totals, places, strict=True):
                    result = _finished(builder, kind, builder.load(total), own_gate)
                    builder.store(result, target, align=4)
            builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    @intrinsic
    def tile(
        typing: Any, arrays: Any, strides: Any, inner: Any, finish: Any, top: Any, left: Any
    ) -> Any:
        return types.void(arrays, types.UniTuple(types.intp, 5), *[types.intp] * 4), emit

    return tile


# A tile's sums must fit in registers. AVX-512 has 32 vectors; AVX2 and NEON have 16.
_WIDE_ROWS, _WIDE, _NARROW_ROWS = 4, (4 if _ROOMY else 2) * LANES, 8
_wide_tile, _narrow_tile = _tile(_WIDE_ROWS, _WIDE // LANES), _tile(_NARROW_ROWS, 1)


@register_jitable
def padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@register_jitable(forceinline=True)
def product(arrays: Any, strides: Any, rows: int, inner: int, columns: int, finish: int) -> None:
    """y = finish(start + x @ w), for the flat arrays (x, w, start, y, gate).

    `strides` are the distances between x's rows, x's columns, and the rows of w, start and y.
    `gate` is laid out as y. Whole tiles are read and written, so the arrays need room for
    `padded(rows)` and `padded(columns)`.
    """
    wide = columns // _WIDE * _WIDE
    for left in range(0, wide, _WIDE):
        for top in range(0, rows, _WIDE_ROWS):
            _wide_tile(arrays, strides, inner, finish, top, left)
    for left in range(wide, columns, LANES):
        for top in range(0, rows, _NARROW_ROWS):
            _narrow_tile(arrays, strides, inner, finish, top, left)

"""A register-tiled dense layer, written as portable LLVM vector code.

Each output is its bias plus one multiply-add per input, in input order, whatever the tile's shape.
So a row's result never depends on the rows beside it.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # floats in a vector; layers are padded to whole vectors
_VECTOR = ir.VectorType(ir.FloatType(), LANES)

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


def _tile(rows: int, vectors: int) -> Any:
    """-> tile(x, layer, y, inputs, stride, pitch): y[:rows, :vectors * LANES] = tanh(x @ W + b).

    The arrays are flat and start at the tile's corner. Rows of `x` and `y` are `pitch` floats
    apart. `layer` has one row per input and then the bias, `stride` floats apart.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, layer, y = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        inputs, stride, pitch = arguments[3:]

        def at(base: Any, row: Any, step: Any, column: Any) -> Any:
            return builder.gep(base, [builder.add(builder.mul(row, step), column)])

        def vector_at(base: Any, row: Any, step: Any, vector: int) -> Any:
            address = at(base, row, step, inputs.type(vector * LANES))
            return builder.bitcast(address, _VECTOR.as_pointer())

        def load_row(row: Any) -> list[Any]:
            addresses = [vector_at(layer, row, stride, vector) for vector in range(vectors)]
            return [builder.load(address, align=4, typ=_VECTOR) for address in addresses]

        bias = load_row(inputs)
        sums = [[cgutils.alloca_once_value(builder, part) for part in bias] for _ in range(rows)]
        with cgutils.for_range(builder, inputs) as loop:
            weights = load_row(loop.index)
            for row in range(rows):
                value = builder.load(at(x, inputs.type(row), pitch, loop.index))
                spread = _broadcast(builder, value)
                for total, weight in zip(sums[row], weights, strict=True):
                    builder.store(
                        _multiply_add(builder, spread, weight, builder.load(total)), total
                    )
        for row in range(rows):
            for vector, total in enumerate(sums[row]):
                address = vector_at(y, inputs.type(row), pitch, vector)
                builder.store(_tanh(builder, builder.load(total)), address, align=4)
        return context.get_dummy_value()

    @intrinsic
    def tile(typing: Any, x: Any, layer: Any, y: Any, inputs: Any, stride: Any, pitch: Any) -> Any:
        return types.void(x, layer, y, types.intp, types.intp, types.intp), emit

    return tile


# A tile's sums must fit in registers. AVX-512 has 32 whole vectors; AVX2 and NEON have 8.
_ROOMY = binding.get_host_cpu_features().get("avx512f", False)
WIDE_ROWS, WIDE_VECTORS = (4, 4) if _ROOMY else (4, 1)
NARROW_ROWS = 8 if _ROOMY else 4
wide_tile = _tile(WIDE_ROWS, WIDE_VECTORS)
narrow_tile = _tile(NARROW_ROWS, 1)

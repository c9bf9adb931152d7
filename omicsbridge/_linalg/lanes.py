"""Vector instructions on four float64 values at a time. Imported on first use, as numba is slow to load.

The compiler vectorises only long loops, and the rows of a thin matrix are short. On a processor without such
instructions, it turns these into scalar ones.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from .jit import instruction

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ALIGNMENT = 8  # that of any float64
_FUSED = ("contract",)  # a product and a sum may be one instruction


@instruction
def add_lanes(typing_context: Any, out: Any, start: Any, weights: Any, source: Any, starts: Any) -> Any:
    """out[start : start + 4] += weights[i] * source[starts[i] : starts[i] + 4], for each i of the two tuples.

    Both arrays are contiguous float64, and are indexed as if flat. No bound is checked.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lanes_at(array: int, position: Any) -> Any:
            data = context.make_array(signature.args[array])(context, builder, arguments[array]).data
            return builder.bitcast(builder.gep(data, [position]), _VECTOR.as_pointer())

        def in_every_lane(value: Any) -> Any:
            vector = ir.Constant(_VECTOR, None)
            for lane in range(LANES):
                vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
            return vector

        target = lanes_at(0, arguments[1])
        total = ir.Constant(_VECTOR, [-0.0] * LANES)
        for term in range(len(weights)):
            weight = in_every_lane(builder.extract_value(arguments[2], term))
            position = builder.extract_value(arguments[4], term)
            values = builder.load(lanes_at(3, position), align=_ALIGNMENT)
            total = builder.fadd(total, builder.fmul(weight, values, flags=_FUSED), flags=_FUSED)
        # `out` comes last, so that the next call's sum need not wait for this one's.
        total = builder.fadd(total, builder.load(target, align=_ALIGNMENT), flags=_FUSED)
        builder.store(total, target, align=_ALIGNMENT)

    if not all(array.dtype.name == "float64" and array.layout == "C" for array in (out, source)):
        return None
    returns_nothing = typing_context.resolve_value_type(None)
    return returns_nothing(out, start, weights, source, starts), generate

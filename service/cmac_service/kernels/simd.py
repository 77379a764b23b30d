"""What kernels need and numba lacks: vector registers, stack arrays and atomic counters.

Each is a line or two of portable LLVM; on a narrower processor a vector becomes several registers.
Positions count elements from the start of an array of any shape, and only `CHECKED` runs check them.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from cmac_service.kernels.arguments import contiguous
from cmac_service.kernels.jit import CHECKED, array_of

# The numbers in a vector register. Narrower ones than AVX2's are taken in pairs.
LANES = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4
_DOUBLE, _INT = ir.DoubleType(), ir.IntType(32)


class _Simd(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Simd{width}")


@register_model(_Simd)
class _SimdModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Simd) -> None:
        super().__init__(manager, vector, ir.VectorType(_DOUBLE, vector.width))


def _instruction(
    result: Callable[..., Any], emit: Callable[..., Any], touches: bool = True
) -> Callable[..., Any]:
    """An intrinsic of up to three arguments. `emit(builder, *values)` gets each array as a pointer.

    If it `touches` memory, an array is its first argument and a position its second.
    """

    def typed(*given: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if CHECKED and touches and given and isinstance(given[0], types.Array):
                _check_position(context, builder, signature, values)
            plain = [
                context.data_model_manager[kind].get(builder, value, "data")
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            emitted = emit(builder, *plain)
            return context.get_dummy_value() if signature.return_type == types.none else emitted

        return result(*given)(*(types.int64 if isinstance(k, types.Integer) else k for k in given)), generate

    forms = [
        lambda _: typed(),
        lambda _, a: typed(a),
        lambda _, a, b: typed(a, b),
        lambda _, a, b, c: typed(a, b, c),
    ]
    made: Callable[..., Any] = intrinsic(forms[emit.__code__.co_argcount - 1])
    return made


def _check_position(context: Any, builder: Any, signature: Any, values: Any) -> None:
    width = max(getattr(kind, "width", 1) for kind in (signature.return_type, *signature.args))
    size = context.make_array(signature.args[0])(context, builder, values[0]).nitems
    last = builder.sub(size, size.type(width))
    outside = builder.or_(cgutils.is_neg_int(builder, values[1]), builder.icmp_signed(">", values[1], last))
    with builder.if_then(outside, likely=False):
        context.call_conv.return_user_exc(builder, IndexError, ("a kernel's position is out of bounds",))


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    declared = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [v.type for v in values]), name
    )
    return builder.call(declared, values, **flags)


def _address(builder: Any, data: Any, position: Any, element: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), element.as_pointer())


def _load(width: int) -> Callable[..., Any]:
    vector = ir.VectorType(_DOUBLE, width)
    return _instruction(
        lambda *_: _Simd(width), lambda b, data, i: b.load(_address(b, data, i, vector), align=8)
    )


def _gather(builder: Any, data: Any, position: Any, stride: Any) -> Any:
    vector = ir.VectorType(_DOUBLE, 8)(None)
    for lane in range(8):
        place = builder.add(position, builder.mul(stride, stride.type(lane)))
        vector = builder.insert_element(vector, builder.load(builder.gep(data, [place])), _INT(lane))
    return vector


def _zeros(width: int) -> Callable[..., Any]:
    return _instruction(lambda: _Simd(width), lambda _: ir.Constant(ir.VectorType(_DOUBLE, width), None))


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Some lanes of two vectors, which are numbered through."""
    picked = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(picked)), picked))


def _spread(builder: Any, value: Any, like: Any) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if value.type != _DOUBLE:
        return value
    first = builder.insert_element(like.type(None), value, _INT(0))
    return _pick(builder, first, first, [0] * like.type.count)


def _add_product(builder: Any, total: Any, factor: Any, vector: Any) -> Any:
    name = f"llvm.fmuladd.v{vector.type.count}f64"
    return _call(builder, name, vector.type, _spread(builder, factor, vector), vector, total)


def _add_dot(builder: Any, total: Any, first: Any, second: Any) -> Any:
    for start in range(0, first.type.count, total.type.count):
        lanes = range(start, start + total.type.count)
        total = _add_product(builder, total, *(_pick(builder, v, v, lanes) for v in (first, second)))
    return total


def _sums_before(builder: Any, vector: Any, start: Any) -> Any:
    width = vector.type.count

    def shifted(sums: Any, lanes: int) -> Any:
        return _pick(builder, sums.type(None), sums, range(width - lanes, 2 * width - lanes))

    sums = shifted(vector, 1)
    for power in range(width.bit_length() - 1):
        sums = builder.fadd(sums, shifted(sums, 2**power))
    return builder.fadd(sums, _spread(builder, start, vector))


def _where_above(builder: Any, tested: Any, least: Any, vector: Any) -> Any:
    above = builder.fcmp_ordered(">", tested, _spread(builder, least, tested))
    return builder.select(above, vector, vector.type(None))


def _sum(builder: Any, vector: Any) -> Any:
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f64"
    return _call(builder, name, _DOUBLE, _DOUBLE(-0.0), vector, fastmath=("reassoc",))


def _is_any(builder: Any, vector: Any) -> Any:
    lanes = builder.fcmp_unordered("!=", vector, vector.type(None))
    return _call(builder, f"llvm.vector.reduce.or.v{vector.type.count}i1", ir.IntType(1), lanes)


def _pair_sums(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(*(_pick(builder, first, second, range(k, 2 * first.type.count, 2)) for k in (0, 1)))


def _put(builder: Any, data: Any, position: Any, value: Any) -> Any:
    narrow = value.type != _DOUBLE and data.type.pointee == _INT
    return builder.store(builder.trunc(value, _INT) if narrow else value, builder.gep(data, [position]))


def _prefetch(builder: Any, data: Any, position: Any) -> Any:
    address = _address(builder, data, position, ir.IntType(8))
    return _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


def _stack(dtype: type, dimensions: int = 1) -> Callable[..., Any]:
    array = array_of(dtype, dimensions)

    def generate(context: Any, builder: Any, _: Any, shape: Any) -> Any:
        size = builder.mul(*shape) if dimensions == 2 else shape[0]
        data = builder.alloca(context.get_data_type(array.dtype), size=size)
        data.align = 64
        return contiguous(context, builder, array, data, list(shape))

    typed = array(*[types.int64] * dimensions), generate
    made: Callable[..., Any] = intrinsic([lambda _, size: typed, lambda _, rows, size: typed][dimensions - 1])
    return made


def _nothing(*_: Any) -> Any:
    return types.none


def _first(first: Any, *_: Any) -> Any:
    return first


def _integer(*_: Any) -> Any:
    return types.int64


load8, load16 = _load(8), _load(16)  # (array, position) -> vector
gather8 = _instruction(lambda *_: _Simd(8), _gather)  # (array, position, stride) -> vector
zeros8, zeros16 = _zeros(8), _zeros(16)
load_register = _load(LANES)
store = _instruction(_nothing, lambda b, data, i, v: b.store(v, _address(b, data, i, v.type), align=8))
at = _instruction(lambda array, _: array.dtype, lambda b, data, i: b.load(b.gep(data, [i])))
put = _instruction(_nothing, _put)
add_product = _instruction(_first, _add_product)  # total + (scalar or vector) · vector
add_dot = _instruction(_first, _add_dot)  # The same into a narrower total, whose lanes each take several
times = _instruction(_first, lambda b, vector, factor: b.fmul(vector, _spread(b, factor, vector)))
divide = _instruction(_first, lambda b, above, below: b.fdiv(above, below))
sums_before = _instruction(_first, _sums_before)  # (vector, start): start plus all earlier lanes
where_above = _instruction(_first, _where_above)  # (tested, least, vector): zero in the other lanes
simd_sum = _instruction(lambda _: types.float64, _sum)
is_any = _instruction(lambda _: types.boolean, _is_any)  # Whether a lane is not zero
pair_sums = _instruction(_first, _pair_sums)  # Neighbours added: the first's, then the second's
prefetch = _instruction(_nothing, _prefetch, touches=False)

# Uninitialised arrays that live until the calling function returns.
stack_floats, stack_ints, stack_matrix = _stack(float), _stack(int), _stack(float, 2)

atomic_read = _instruction(_integer, lambda b, data, i: b.load_atomic(b.gep(data, [i]), "acquire", 8))
atomic_write = _instruction(_nothing, lambda b, data, i, v: b.store_atomic(v, b.gep(data, [i]), "release", 8))
atomic_add = _instruction(_integer, lambda b, data, i, v: b.atomic_rmw("add", b.gep(data, [i]), v, "seq_cst"))
acquire_fence = _instruction(_nothing, lambda b: b.fence("acquire"))
release_fence = _instruction(_nothing, lambda b: b.fence("release"))
yield_core = _instruction(
    _nothing, lambda b: _call(b, "SwitchToThread" if sys.platform == "win32" else "sched_yield", _INT)
)

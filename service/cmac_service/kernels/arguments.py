"""Kernels read their arguments where Python keeps them.

numba would copy the description of every array in a named tuple, at each call from Python and again at each
call between kernels. That takes longer than a small kernel, and is much of the compiler's work. Here such a
tuple is one pointer, and a field is read when it is used. That needs no GIL, since the caller holds the tuple
and a tuple never changes.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.pythonapi import NativeValue, PythonAPI
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

_POINTER, _WORD = cgutils.voidptr_t, cgutils.intp_t
# In words from the start of an object: a tuple's first item, and the fields of NumPy's `PyArrayObject`.
_ITEMS = tuple.__basicsize__ * 8 // _WORD.width
_DATA, _SHAPE = (object.__basicsize__ * 8 // _WORD.width + field for field in (0, 2))


class InPlace(types.Type):  # type: ignore[misc]
    """A named tuple of arrays, or of more such tuples. A kernel may read its fields by name."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(name)


register_model(InPlace)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = InPlace

    def generic_resolve(self, kind: InPlace, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(InPlace)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: InPlace, value: Any, name: str) -> Any:
    item = _word(builder, value, _ITEMS + list(kind.fields).index(name), _POINTER)
    return _native(context, builder, kind.fields[name], item)


class Unboxer(PythonAPI):  # type: ignore[misc]
    """For the entry from Python."""

    def to_native_value(self, kind: Any, value: Any) -> Any:
        if isinstance(kind, InPlace | types.Array):
            return NativeValue(_native(self.context, self.builder, kind, value))
        return super().to_native_value(kind, value)


def contiguous(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """numba's description of an array in C's order."""
    strides, count = [_WORD(context.get_abi_sizeof(data.type.pointee))], shape[0]
    for size in reversed(shape[1:]):
        strides, count = [builder.mul(strides[0], size), *strides], builder.mul(count, size)
    model = context.data_model_manager[kind]
    array = model.get_value_type()(None)
    for name, part in (("nitems", count), ("itemsize", strides[-1]), ("data", data)):
        array = builder.insert_value(array, part, model.get_field_position(name))
    for name, along in (("shape", shape), ("strides", strides)):
        for axis, part in enumerate(along):
            array = builder.insert_value(array, part, [model.get_field_position(name), axis])
    return array


def _native(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, InPlace):
        return value
    data = _word(builder, value, _DATA, context.get_data_type(kind.dtype).as_pointer())
    sizes = _word(builder, value, _SHAPE, _POINTER)
    return contiguous(
        context, builder, kind, data, [_word(builder, sizes, k, _WORD) for k in range(kind.ndim)]
    )


def _word(builder: Any, start: Any, position: int, kind: Any) -> Any:
    word = builder.load(builder.gep(builder.bitcast(start, kind.as_pointer()), [_WORD(position)]))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word

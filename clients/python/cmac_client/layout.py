"""A learned robot as one row of numbers: the format, the seven sizes, and then each array, row by row.

clients/cpp/include/cmac/dynamics.h reads the same row. Lengths are in rad and m. A format that adds to this
one gets the next number, and a server uses it only for the arms that need it.
"""

from collections.abc import Mapping
from math import prod
from typing import Final

import numpy as np
from numpy.typing import ArrayLike

from cmac_client.errors import BadInput, NewerFormat
from cmac_client.wire import FLOAT, Array

FORMAT: Final = 1
MAX_JOINTS: Final = 32
WAVES: Final = 5  # A joint's signals: its angle from the middle, then sine and cosine of once and twice that.
# Without geometry there are no links. The drives are the joints' own, then one for each coupling.
SIZES: Final = ("joints", "links", "fine", "coarse", "terms", "knots", "drives")

ARRAYS: Final[dict[str, tuple[str | int, ...]]] = {
    "scale": ("joints",),  # Radians or metres in the user's unit.
    "low": ("joints",),
    "high": ("joints",),
    "periodic": ("joints",),
    # The torque at rest that no link explains: cells, and products of signals. Signal 0 is the number 1.
    "fine_density": ("joints",),  # Cells for each radian or metre.
    "fine": ("joints", "fine"),
    "coarse_density": ("joints",),
    "coarse": ("joints", "coarse"),
    "wave": ("joints",),  # A sine's radians for each radian or metre.
    "factors": ("joints", "terms", 4),
    "weights": ("joints", "terms"),
    # A drive's speed is `ratios` times the joints', and its torque reaches them times `shares`.
    "ratios": ("drives", "joints"),
    "shares": ("drives", "joints"),
    "rotor": ("drives",),
    # Friction against a speed s is viscous·s, plus `dry` at s / (s + creep), whose knots span 0 to 1.
    "viscous": ("drives",),
    "creep": ("drives",),
    "dry": ("drives", "knots"),
    "assist": ("drives",),  # The share of it that guiding takes over,
    "onset": ("drives",),  # from about this speed,
    "top_speed": ("drives",),  # and up to this one.
    # A link's pose is its parent's, times `origin`, times exp(q · twist).
    "order": ("links",),  # Each link after its parent.
    "parent": ("links",),  # −1 for the base.
    "sliding": ("links",),
    "included": ("links",),  # A link's own q is its joint's, less so many times its parent's.
    "returned": ("links",),  # So many times its torque is taken off its parent's.
    "origin": ("links", 4, 4),
    "twist": ("links", 4, 4),
    "lift": (4,),  # Minus gravity, and 0.
    "weight": ("links", 4),  # m·center and m, as far as the commands carry them,
    "payload_weight": ("links", 4),  # and the same for each kilogram of payload.
    "inertia": ("links", 4, 4),  # ∫ (r, 1)·(r, 1)ᵀ dm.
    "payload_inertia": ("links", 4, 4),
    "max_payload": (1,),  # kg.
    "guided": (2,),  # With a payload from the first to the second, gravity is known well enough to guide.
}


def pack(arrays: Mapping[str, ArrayLike]) -> Array:
    """The row that holds these arrays."""
    parts = [np.asarray(arrays[name], FLOAT) for name in ARRAYS]
    sizes = {
        axis: length
        for axes, part in zip(ARRAYS.values(), parts, strict=True)
        for axis, length in zip(axes, part.shape, strict=True)
    }
    return np.concatenate([[FORMAT, *(sizes[name] for name in SIZES)], *(part.ravel() for part in parts)])


def unpack(row: Array) -> dict[str, Array]:
    """Views of the arrays. A row that is damaged, or of a newer format, is refused."""
    start = 1 + len(SIZES)
    _expect(row.ndim == 1 and len(row) > start and np.isfinite(row).all())
    check_format(row[0])
    sizes: dict[str | int, int] = dict(zip(SIZES, map(int, row[1:start].tolist()), strict=True))
    count, links = sizes["joints"], sizes["links"]
    _expect(row[0] == FORMAT and min(sizes.values()) >= 0 and 0 < count <= MAX_JOINTS and links in (0, count))
    _expect(sizes["drives"] <= 2 * MAX_JOINTS)
    arrays = {}
    for name, axes in ARRAYS.items():
        shape = [sizes[axis] if isinstance(axis, str) else axis for axis in axes]
        end = start + prod(shape)
        _expect(end <= len(row))
        arrays[name], start = row[start:end].reshape(shape), end
    factors = arrays["factors"]
    _expect(start == len(row) and ((factors >= 0) & (factors <= WAVES * count)).all())
    placed, parents = {-1.0}, arrays["parent"]
    for link in map(float, arrays["order"].flat):
        _expect(link in range(links) and link not in placed and parents[int(link)] in placed)
        placed.add(link)
    return arrays


def check_format(first: float) -> None:
    """Refuse a row that begins with the number of a newer format."""
    if first > FORMAT:
        raise NewerFormat(f"the dynamics have format {first:g}, and this client reads {FORMAT}: update it")


def _expect(holds: object) -> None:
    if not holds:
        raise BadInput("these are not the `numbers` of a Dynamics, or they were changed or cut short")

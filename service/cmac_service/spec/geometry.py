"""The link that a joint moves: where it hangs, and what its file says that it weighs."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field

from cmac_service.spec.parts import Name, Part

EARTH = (0.0, 0.0, -9.81)  # m/s², in the frame of an upright base.

Measure = Annotated[float, Field(ge=-1e6, le=1e6)]
Mass = Annotated[float, Field(ge=0, le=1e6)]
Triple = tuple[Measure, Measure, Measure]


def _has_length(vector: tuple[float, ...]) -> tuple[float, ...]:
    if math.hypot(*vector) < 1e-6:
        raise ValueError("is zero, so it gives no direction")
    return vector


class Link(Part):
    """All that moves with one joint and with no later one, as one rigid body. Units are m and kg.

    The link's frame has its origin on the joint's axis. At position q it is `origin` and `rotation` away from
    its parent's frame, and then turned about `axis` by q, or moved along it if the joint slides.
    """

    parent: Name | None = None
    """The joint that carries this one. Without it, the link hangs from the base."""
    origin: Triple = (0.0, 0.0, 0.0)
    """In the parent's frame."""
    rotation: Annotated[tuple[Measure, Measure, Measure, Measure], AfterValidator(_has_length)] = (1, 0, 0, 0)
    """A quaternion w, x, y, z, from this frame to the parent's. Its length does not matter."""
    axis: Annotated[Triple, AfterValidator(_has_length)] = (0.0, 0.0, 1.0)
    """In this frame. Its length does not matter."""
    mass: Mass = 0.0
    """A first guess, which learning corrects. Zero means unknown."""
    center: Triple = (0.0, 0.0, 0.0)
    """The center of mass, in this frame."""
    inertia: tuple[Measure, Measure, Measure, Measure, Measure, Measure] = (0, 0, 0, 0, 0, 0)
    """xx, yy, zz, xy, xz, yz about the center of mass, along this frame's axes, in kg·m²."""
    rotor: Mass = 0.0
    """The drive's inertia as the joint feels it, in kg·m², or kg if it slides."""

"""An arm's outputs from its weights, on any thread, in one pass over the links."""

import math
from typing import NamedTuple

from cmac_service.arm.plan import GRAVITY_SHARE, LOAD, LOAD_PARAMETERS, MOTION_SHARE, TOLD, Plan
from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS, sum_torques
from cmac_service.arm.rows import Sensed, find_cells, payload_of, product, scratch_sensed, sense
from cmac_service.kernels.jit import Ints, Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.seqlock import PATIENCE, begin_read, is_unchanged
from cmac_service.kernels.simd import at, stack_matrix
from cmac_service.terms.recall import REFUSED, TOGETHER, WRITER_BUSY, is_sane


class Weights(NamedTuple):
    """One thread writes them under the seqlock `version`, and any may read."""

    version: Ints
    own: Matrix
    shared: Vector
    links: Matrix  # The link parameters that the shared weights add up to, without a told payload.


@inner
def add_up_links(plan: Plan, weights: Weights) -> None:
    """Bring `links` up to date with the shared weights."""
    count = len(weights.links)
    common = weights.shared[LINK_PARAMETERS * count :]
    for link in range(count):
        for k in range(LINK_PARAMETERS):
            file = (
                common[GRAVITY_SHARE] * plan.file[link, k] + common[MOTION_SHARE] * plan.file[count + link, k]
            )
            weights.links[link, k] = file + weights.shared[plan.joints[link]["column"] + k]
    for k in range(LOAD_PARAMETERS if count else 0):
        weights.links[plan.shape[0]["payload_link"], k] += common[LOAD + k]
        weights.links[plan.shape[0]["payload_link"], MOTION_PARAMETERS + k] += common[LOAD + k]


@inner
def _outputs(plan: Plan, weights: Weights, row: Vector, sensed: Sensed, y: Vector) -> int:
    """Return 1 if an input left its range, else 0, or REFUSED."""
    if not is_sane(row):
        return REFUSED
    shape, outside = plan.shape[0], sense(plan, row, sensed, False)
    cells = shape["cells"]
    if shape["is_shared"]:
        _link_torques(plan, weights, payload_of(plan, row), sensed, y)
    for j in range(len(y)):
        own, total, other = weights.own[j], y[j] if shape["is_shared"] else 0.0, 0.0  # Two sums wait less.
        if cells:
            for left, right, share in find_cells(plan, j, sensed.state[j], sensed.state[len(y) + j]):
                total += own[left] + share * (own[right] - own[left])
        for k in range(plan.joints[j]["products"]):
            total, other = other, total + at(own, cells + k) * product(plan, sensed, j, k)
        y[j] = total + other
        if not math.isfinite(y[j]):
            return REFUSED
    return int(outside)


@inlined
def _link_torques(plan: Plan, weights: Weights, payload: float, sensed: Sensed, y: Vector) -> None:
    links = weights.links
    if payload:
        links, told = stack_matrix(len(y), LINK_PARAMETERS), weights.shared[LINK_PARAMETERS * len(y) + TOLD :]
        for link in range(len(y)):
            kilograms = payload if link == plan.shape[0]["payload_link"] else 0.0
            for k in range(LINK_PARAMETERS):
                links[link, k] = weights.links[link, k] + kilograms * told[k]
    sum_torques(plan.tree, sensed.links, links, y)


@kernel
def predict_row(plan: Plan, weights: Weights, row: Vector, y: Vector) -> int:
    """Fill `y`. Return whether an input left its range, or REFUSED, or WRITER_BUSY."""
    version = begin_read(weights.version)
    outside = _outputs(plan, weights, row, scratch_sensed(plan), y)
    return outside if is_unchanged(weights.version, version) else WRITER_BUSY


@kernel
def predict_rows(plan: Plan, weights: Weights, rows: Matrix, y: Matrix) -> tuple[int, int]:
    """Fill `y`. Return how many rows left the ranges, or REFUSED, or WRITER_BUSY; and the version."""
    sensed = scratch_sensed(plan)
    first = clamped = looks = version = 0
    while first < len(rows):
        version, outside = begin_read(weights.version), 0
        for i in range(first, first if version % 2 else min(first + TOGETHER, len(rows))):
            found = _outputs(plan, weights, rows[i], sensed, y[i])
            if found == REFUSED:
                return REFUSED, version
            outside += found
        if is_unchanged(weights.version, version):
            first, clamped, looks = first + TOGETHER, clamped + outside, 0
        looks += 1
        if looks > PATIENCE:
            return WRITER_BUSY, version
    return clamped, version

"""Learning an arm's samples one at a time, and the variance of what was learned."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmac_service.arm import signals as s
from cmac_service.arm.plan import LOAD, LOAD_PARAMETERS, SPEED_CELLS, TOLD, Plan, Priors
from cmac_service.arm.recall import Weights, add_up_links
from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS
from cmac_service.arm.rows import scratch_sensed, write_features
from cmac_service.arm.two_stage import (
    Covariance,
    Sample,
    absorb_sample,
    drift,
    empty_sample,
    loosen,
    prior_covariance,
    project_row,
    restore_prior,
)
from cmac_service.kernels.jit import Matrix, Vector, array_of, inlined, inner, kernel
from cmac_service.kernels.seqlock import begin_write, end_write
from cmac_service.kernels.simd import add_product, load16, stack_floats, store
from cmac_service.learners.inverse_qr.triangle import add_variance, dot
from cmac_service.network.samples import FORGETTING, GAIN_CAP, LOAD_VARIANCE, OPTIONS
from cmac_service.terms.layout import PANEL

TALLY = np.dtype([("samples", "i8"), ("clamped", "i8"), ("turn", "i8"), ("drift", "f8")])
# Rows of `Estimate.errors`: running means of each joint's squared error on samples before they were learned,
# and the weight of the samples that they hold.
RECENT, RECENT_WEIGHT, USUAL, USUAL_WEIGHT = range(4)
_RECENT_WEIGHT, _USUAL_WEIGHT = 100.0, 3000.0  # One second of samples, and half a minute.


class Estimate(NamedTuple):
    """All that an arm's network has learned."""

    weights: Weights
    covariance: Covariance
    tally: Annotated[NDArray[Any], array_of(TALLY)]
    errors: Matrix
    sample: Sample  # Scratch.


def prior_means(priors: Priors) -> Vector:
    """The shared weights before any sample: every output is zero, but a told payload's mass is believed."""
    shared = np.zeros(len(priors.shared))
    if len(shared):
        shared[LINK_PARAMETERS * len(priors.own) + TOLD + np.array([0, MOTION_PARAMETERS])] = 1.0
    return shared


def prior_estimate(priors: Priors) -> Estimate:
    """The estimate before any sample."""
    count, shared = len(priors.own), prior_means(priors)
    links = np.zeros((count if len(shared) else 0, LINK_PARAMETERS))
    weights = Weights(np.zeros(1, np.int64), np.zeros(priors.own.shape), shared, links)
    return Estimate(
        weights, prior_covariance(priors), np.zeros(1, TALLY), np.zeros((4, count)), empty_sample(priors)
    )


@inlined
def _find_errors(estimate: Estimate, targets: Vector, errors: Vector) -> None:
    sample, weights = estimate.sample, estimate.weights
    for j in range(len(errors)):
        errors[j] = targets[j] - dot(sample.own[j], weights.own[j]) - dot(sample.shared[j], weights.shared)


@kernel
def learn_rows(
    plan: Plan,
    priors: Priors,
    estimate: Estimate,
    rows: Matrix,
    targets: Matrix,
    options: Matrix,
    paths: Matrix,
    variances: Vector,
) -> int:
    """Learn rows in order, and return how many left the ranges.

    A row of `options` has the weights, the options and the friction of a `network.samples.Sample`.
    `variances` gets each joint's xᵀPx at the last row, before it, and also where it has no weight.
    """
    count, clamped, sensed = len(plan.joints), 0, scratch_sensed(plan)
    covariance, sample, tally = estimate.covariance, estimate.sample, estimate.tally[0]
    errors = stack_floats(count)
    for i in range(len(rows)):
        given = options[i]
        weights, load_variance = given[:count], given[count + LOAD_VARIANCE]
        if load_variance > 0 and len(priors.shared):
            for k in range(LOAD_PARAMETERS):
                loosen(priors, covariance, LINK_PARAMETERS * count + LOAD + k, load_variance * priors.load[k])
            # A load has no inertia of its own among the weights, so its link's takes that up.
            first = plan.joints[plan.shape[0]["payload_link"]]["column"]
            for k in range(LOAD_PARAMETERS, MOTION_PARAMETERS if paths.shape[1] else 0):
                loosen(priors, covariance, first + k, load_variance * priors.load[1] ** 2)
        for j in range(count):
            if given[count + OPTIONS + j] > 0:
                _loosen_friction(plan, priors, covariance, j, given[count + OPTIONS + j])
        if given[count + FORGETTING] >= 1:
            restore_prior(priors, covariance)
        elif given[count + FORGETTING] > 0:
            tally["drift"] += given[count + FORGETTING]
            drift(priors, covariance, tally["turn"], tally["drift"])
            tally["turn"] += 1
        heard = _count_positive(weights)
        if heard < count and i == len(rows) - 1:
            _write_variances(plan, priors, estimate, rows[i], variances)
        if heard:
            clamped += write_features(plan, rows[i], paths[i], sensed, sample.own, sample.shared)
            _find_errors(estimate, targets[i], errors)
            absorb_sample(priors, covariance, sample, errors, weights, given[count + GAIN_CAP], variances)
            _commit(plan, estimate.weights, sample)
            _track_errors(priors, estimate.errors, errors, weights, variances)
            tally["samples"] += 1
    tally["clamped"] += clamped
    return clamped


@inlined
def _loosen_friction(plan: Plan, priors: Priors, covariance: Covariance, j: int, share: float) -> None:
    """Friction is the speed cells, and the products that are a speed or one of its signs alone."""
    cells = plan.shape[0]["cells"]
    for index in range(max(cells - SPEED_CELLS, 0), cells + plan.joints[j]["products"]):
        is_friction = index < cells
        if not is_friction:
            factors = plan.products[j, s.FACTORS * (index - cells) :]
            kind = (factors[0] - 1) % s.SIGNALS if factors[0] != s.ONE == factors[1] else s.ANGLE
            is_friction = kind == s.SPEED or s.DRY_SOFT <= kind <= s.MEMORY_2
        if is_friction:
            amount = share * priors.own[j, index]
            add_variance(covariance.own_tiles[j], covariance.own_diagonal[j], index, amount)


@kernel
def restore_weights(plan: Plan, weights: Weights, earlier: Vector) -> None:
    """Take all own weights and then the shared ones from `earlier`, as one write."""
    begin_write(weights.version)
    for first in range(0, weights.own.size, PANEL):
        store(weights.own, first, load16(earlier, first))
    for first in range(0, len(weights.shared), PANEL):
        store(weights.shared, first, load16(earlier, weights.own.size + first))
    add_up_links(plan, weights)
    end_write(weights.version)


@inlined
def _count_positive(values: Vector) -> int:
    found = 0
    for value in values:
        found += value > 0
    return found


@inlined
def _commit(plan: Plan, weights: Weights, sample: Sample) -> None:
    begin_write(weights.version)
    for first in range(0, weights.own.size, PANEL):
        store(
            weights.own, first, add_product(load16(weights.own, first), 1.0, load16(sample.own_steps, first))
        )
    for first in range(0, len(weights.shared), PANEL):
        change = load16(sample.shared_step, first)
        store(weights.shared, first, add_product(load16(weights.shared, first), 1.0, change))
    add_up_links(plan, weights)
    end_write(weights.version)


@inlined
def _track_errors(priors: Priors, means: Matrix, errors: Vector, weights: Vector, variances: Vector) -> None:
    """The usual error leaves out samples at which the model knew that it did not know."""
    for j in range(len(errors)):
        if weights[j] > 0:
            square, weight = errors[j] * errors[j], min(weights[j], 1.0)
            _average(means, RECENT, j, square, weight, _RECENT_WEIGHT)
            known = priors.noise[j] / (priors.noise[j] + _USUAL_WEIGHT * variances[j] / _RECENT_WEIGHT)
            _average(means, USUAL, j, square, weight * known * known, _USUAL_WEIGHT)


@inlined
def _average(means: Matrix, row: int, j: int, value: float, weight: float, most: float) -> None:
    means[row + 1, j] = min(means[row + 1, j] + weight, most)
    means[row, j] += weight / means[row + 1, j] * (value - means[row, j])


@kernel
def find_variances(plan: Plan, priors: Priors, estimate: Estimate, rows: Matrix, variances: Matrix) -> None:
    """Each joint's xᵀPx at each row. It changes only scratch space."""
    for i in range(len(rows)):
        _write_variances(plan, priors, estimate, rows[i], variances[i])


@inner
def _write_variances(plan: Plan, priors: Priors, estimate: Estimate, row: Vector, variances: Vector) -> None:
    sample = estimate.sample
    own, shared = stack_floats(sample.own.shape[1]), stack_floats(sample.shared.shape[1])
    write_features(plan, row, row[:0], scratch_sensed(plan), sample.own, sample.shared)
    for j in range(len(variances)):
        own_part, shared_part = project_row(priors, estimate.covariance, sample, j, own, shared)
        variances[j] = own_part + shared_part

"""An arm's own network: rigid links, friction with its memory, and cells, in one exact estimate."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadInput, BadSpec, WrongShape
from cmac_service.arm import deviation, identified, stored
from cmac_service.arm.estimate import (
    RECENT,
    Estimate,
    find_variances,
    learn_rows,
    prior_estimate,
    restore_weights,
)
from cmac_service.arm.history import ROW_S, write_full_rows, write_weights
from cmac_service.arm.plan import LOAD, LOAD_PARAMETERS, Plan, plan_arm
from cmac_service.arm.posterior import copy_posterior
from cmac_service.arm.recall import predict_row, predict_rows
from cmac_service.arm.rigid_body import LINK_PARAMETERS, MOTION_PARAMETERS, mass_matrix
from cmac_service.arm.rows import write_load_regressors
from cmac_service.arm.sizes import measure_arm
from cmac_service.arm.standstill import discount_standstill, no_standstill
from cmac_service.arm.two_stage import count_covariance
from cmac_service.kernels.jit import Matrix, Vector, kernel
from cmac_service.network.base import NO_PAYLOAD, BaseNetwork, Confidence
from cmac_service.network.checks import LONGEST_ARM_DT, as_floats, check_dt
from cmac_service.network.interrupts import uninterrupted
from cmac_service.network.samples import GAIN_CAP, OPTIONS
from cmac_service.spec import MAX_MAGNITUDE, Spec
from cmac_service.spec.arm import Arm

_HEAVIEST = 3.0  # A payload past so many times what any joint can hold is in another unit.
_SECONDS_PER_ENTRY = 1e-9  # Of the covariance, for a row: several times what a pass over memory takes.
_CHUNK_S, _CHUNK_ROWS = 0.05, 256  # A batch is learned in pieces of at most so many seconds and rows.


class ArmNetwork(BaseNetwork):
    """Its size is fixed by the spec, so learning never allocates, and never recycles a cell."""

    def __init__(self, spec: Spec, threads: int | None = None) -> None:
        super().__init__(spec, threads)
        self.arm = _arm_of(spec)
        self.sizes = measure_arm(self.arm)
        self.plan, self.priors = plan_arm(self.arm, self.sizes)
        if self.sizes.body:
            self.max_payload = float(_HEAVIEST * self.sizes.body.capacities.max())
        self._count = len(self._outputs)
        self.memory_lengths = self.plan.lengths
        self.noise = np.sqrt(self.priors.noise)
        self.row_width = len(self._inputs) + self.memory_size + 1
        self._chunk = min(max(1, int(_CHUNK_S / self.most_row_s)), _CHUNK_ROWS)
        self.estimate = prior_estimate(self.priors)
        self._options, self._paths = self._plain_options(), np.empty((self._chunk, 0))
        self._previous = np.empty(0)  # The last full row of `update`, which the next one goes on from.
        self._standstill = no_standstill(self._count)

    @staticmethod
    def memory_needed(spec: Spec) -> int:
        """The bytes that it holds."""
        priors = plan_arm(_arm_of(spec), measure_arm(_arm_of(spec)))[1]
        return 8 * (
            count_covariance(priors) + 10 * priors.own.size + 2 * len(priors.own) * len(priors.shared)
        )

    @property
    def samples(self) -> int:
        return int(self.estimate.tally["samples"][0])

    @property
    def most_row_s(self) -> float:
        shared = self._count * len(self.priors.shared) ** 2 // 2
        return 5e-6 + _SECONDS_PER_ENTRY * (count_covariance(self.priors) + shared / 4)

    @property
    def load_kg(self) -> float:
        shared = self.estimate.weights.shared
        return float(shared[LINK_PARAMETERS * self._count + LOAD]) if len(shared) else 0.0

    def reset(self) -> None:
        self._options = self._plain_options()  # A copy must not share them.
        self._install(prior_estimate(self.priors), np.empty(0), no_standstill(self._count))

    def adopt(self, twin: Self) -> None:
        self._install(twin.estimate, twin._previous, twin._standstill)

    def check_payload(self, payload: ArrayLike | None, rows: int = 1, most: float | None = None) -> Vector:
        if payload is None:
            return NO_PAYLOAD
        if self.max_payload is None:
            return super().check_payload(payload)
        kilograms, most = as_floats(payload, "payload"), most or self.max_payload
        if kilograms.shape not in ((1,), (rows,)):
            raise WrongShape(f"payload is one number, or one for each of {rows} rows; got {kilograms.shape}")
        if not (is_sane := (kilograms >= 0) & (kilograms <= most)).all():
            raise BadInput(
                f"payload is in kg, from 0 to {most:.3g} for this arm; got {kilograms[~is_sane][0]:g}"
            )
        return kilograms

    def full_rows(self, x: ArrayLike, dt: float | None = None, payload: ArrayLike | None = None) -> Matrix:
        inputs = self.check_inputs(x)
        seconds, kilograms = check_dt(dt, LONGEST_ARM_DT), self.check_payload(payload, len(inputs))
        rows = np.empty((len(inputs), self.row_width))
        write_full_rows(self.plan, inputs, seconds, kilograms, self._previous, rows)
        return rows

    def predict(
        self, x: ArrayLike, alone: bool = False, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> tuple[Matrix, int]:
        if dt is not None or payload is not None:
            return self._predict(np.ndim(x), self.full_rows(x, dt, payload), alone)
        x = as_floats(x, "x")
        if x.shape == self._row_shape:
            y = np.empty(self._count)
            if (outside := predict_row(self.plan, self.estimate.weights, x, y)) >= 0:
                return y, outside
        return self._predict(x.ndim, self.check_inputs(x), alone)

    def update(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> int:
        seconds, (inputs, targets) = check_dt(dt, LONGEST_ARM_DT), self.check_samples(x, y)
        return self._update_in_chunks(inputs, targets, seconds, self.check_payload(payload, len(inputs)))

    def redo(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> int:
        inputs, targets = self._as_samples(x, y)
        kilograms = self.check_payload(payload, len(inputs), MAX_MAGNITUDE)
        return self._update_in_chunks(inputs, targets, check_dt(dt), kilograms)

    def _update_in_chunks(self, inputs: Matrix, targets: Matrix, seconds: float, kilograms: Vector) -> int:
        self._edit()
        if len(inputs) <= 1:
            return self._update(inputs, targets, seconds, kilograms)
        clamped = 0
        with uninterrupted():
            for first in range(0, len(inputs), self._chunk):
                self._stop_if_abandoned()
                part = slice(first, first + self._chunk)
                own = kilograms[part] if len(kilograms) > 1 else kilograms
                clamped += self._update(inputs[part], targets[part], seconds, own)
        return clamped

    def confidence(
        self, x: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> Confidence:
        rows = self.full_rows(x, dt, payload)
        variances = self.variances(rows)
        shares = variances / self.priors.noise
        return Confidence(
            shares.mean(axis=1),
            (self.samples > 0) / (1 + shares.max(axis=1, initial=0.0)),
            deviation.deviation(self.priors, self.estimate, variances, self._weights(rows, ROW_S)),
        )

    def variances(self, rows: Matrix) -> Matrix:
        """Each joint's xᵀPx at full rows, in the output's unit squared. For the writer alone."""
        variances = np.empty((len(rows), self._count))
        self._check_full(rows, variances)
        find_variances(self.plan, self.priors, self.estimate, rows, variances)
        return variances

    def load_regressor(self, rows: Matrix) -> NDArray[np.float64] | None:
        if not self.sizes.body:
            return None
        rows, columns = (
            np.ascontiguousarray(rows, np.float64),
            np.zeros((len(rows), self._count, LINK_PARAMETERS)),
        )
        self._check_full(rows, np.empty((len(rows), self._count)))
        write_load_regressors(self.plan, rows, columns.reshape(-1, LINK_PARAMETERS))
        return columns

    def mass_matrix(self, position: ArrayLike) -> Matrix | None:
        body, scales = self.sizes.body, self.sizes.scales
        if not body or not body.parameters.any():
            return None
        links = mass_matrix(body.tree, scales * as_floats(position, "position"), body.parameters)
        return (links + np.diag(body.rotors)) * scales

    def identified(self) -> dict[str, Any]:
        return identified.report(copy_posterior(self))

    def weigh(self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None) -> dict[str, Any] | None:
        inputs, targets = self.check_samples(x, y)
        if not self.sizes.body or not len(self.priors.shared):
            return None
        rows = self.full_rows(inputs, dt)
        missed = targets - self._predict(2, rows, alone=False)[0]
        weights = self._weights(rows, check_dt(dt))
        discount_standstill(self.plan.joints, rows, check_dt(dt), no_standstill(self._count), weights)
        noise = self.priors.noise / weights
        columns = self.load_regressor(rows)
        assert columns is not None
        load = columns[..., :LOAD_PARAMETERS] + columns[..., MOTION_PARAMETERS:]
        return identified.weigh(self.sizes.body, load, missed, noise)

    def status(self) -> dict[str, Any]:
        estimate, priors = self.estimate, self.priors
        weights = int(np.count_nonzero(priors.own) + np.count_nonzero(priors.shared))
        cells = int(np.count_nonzero(estimate.weights.own[:, : self.plan.shape["cells"][0]]))
        unvisited = int(self.plan.shape["cells"][0]) * self._count - cells
        squares = estimate.errors[RECENT]
        return {
            "samples": self.samples,
            "cells": cells,
            "weights": weights - unvisited if self.samples else 0,
            "recycled": 0,
            "collisions": 0,
            "clamped": int(estimate.tally["clamped"][0]),
            "residual": math.sqrt(squares.mean()),
            "residuals": np.sqrt(squares).tolist(),
            "capacity": weights,
            "bytes": 8 * (count_covariance(priors) + weights),
        }

    def state(self) -> dict[str, NDArray[Any]]:
        arrays = stored.to_arrays(self.plan, self.priors, self.estimate, self._previous, self._standstill)
        return arrays | self._kept_state()

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.plan, self.priors = stored.stored_preset(self.plan, self.priors, arrays)
        self.noise, self.memory_lengths = np.sqrt(self.priors.noise), self.plan.lengths
        if self.priors.own.shape != self.estimate.weights.own.shape:
            self.estimate = prior_estimate(self.priors)
        self._previous = stored.load(self.plan, self.estimate, self.row_width, arrays)
        self._standstill = stored.stored_standstill(self._count, arrays)
        self._load_kept(arrays, is_whole=True)

    def _learn_samples(self, rows: Matrix, targets: Matrix, options: Matrix, paths: Matrix) -> None:
        learn_rows(self.plan, self.priors, self.estimate, rows, targets, options, paths, self.variance)

    def _copy_weights(self) -> Vector:
        return np.concatenate([self.estimate.weights.own.ravel(), self.estimate.weights.shared])

    def _restore(self, weights: Vector) -> None:
        restore_weights(self.plan, self.estimate.weights, weights)

    def _install(self, estimate: Estimate, previous: Vector, standstill: Vector) -> None:
        estimate.weights.version[0] = self.estimate.weights.version[0] // 2 * 2 + 2
        self.estimate, self._previous, self._standstill = estimate, previous, standstill
        self._edit()

    def _update(self, inputs: Matrix, targets: Matrix, dt: float, kilograms: Vector) -> int:
        plan, rows, options = self.plan, np.empty((len(inputs), self.row_width)), self._options
        _prepare_rows(plan, inputs, dt, kilograms, self._previous, self._standstill, rows, options)
        if len(rows) and (dt or not self.sizes.body):
            self._previous = rows[-1]
        return learn_rows(
            plan, self.priors, self.estimate, rows, targets, options, self._paths, self.variance
        )

    def _plain_options(self) -> Matrix:
        """Room for the weights of one chunk of `update`, beside options that ask for nothing."""
        options = np.zeros((self._chunk, 2 * self._count + OPTIONS))
        options[:, self._count + GAIN_CAP] = math.inf
        return options

    def _weights(self, rows: Matrix, dt: float) -> Matrix:
        weights = np.empty((len(rows), self._count))
        write_weights(self.plan, rows, dt, np.empty(0), weights)
        return weights

    def _read(self, rows: Matrix, out: Matrix) -> tuple[int, int]:
        return predict_rows(self.plan, self.estimate.weights, rows, out)


@kernel
def _prepare_rows(
    plan: Plan,
    x: Matrix,
    dt: float,
    payload: Vector,
    previous: Vector,
    standstill: Vector,
    rows: Matrix,
    weights: Matrix,
) -> None:
    """The full rows of an `update`, and their weights."""
    write_full_rows(plan, x, dt, payload, previous, rows)
    write_weights(plan, rows, dt, previous, weights)
    discount_standstill(plan.joints, rows, dt, standstill, weights)


def _arm_of(spec: Spec) -> Arm:
    if spec.arm is None:
        raise BadSpec("this network needs a spec with `arm`")
    return spec.arm

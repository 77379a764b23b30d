"""Other exact online learners, each started from the covariance that the warm-up samples leave.

Each takes a `Sample` whose features are ready, learns it and predicts it. Only our side pays for its tiling.
"""

import math
from types import SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np
import padasip
import scipy.linalg
from pyroomacoustics.adaptive import RLS
from river.linear_model import BayesianLinearRegression
from scipy.linalg import blas

FAST = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy", "cache": True}
THRESHOLD = 1e-6  # The least ρ that the paper recommends.


class Sample(NamedTuple):
    dense: np.ndarray
    addresses: np.ndarray
    target: np.ndarray


@numba.njit(**FAST)
def _givens(inverse, a, u, start):
    """Eqs. 3.11 to 3.17."""
    u[:] = 0.0
    alpha = 1.0
    for i in range(start, len(a)):
        if abs(a[i]) > THRESHOLD:
            following = math.sqrt(alpha * alpha + a[i] * a[i])
            s, c, alpha = -a[i] / following, alpha / following, following
            row = inverse[i]
            for j in range(i + 1):
                row[j], u[j] = c * row[j] + s * u[j], c * u[j] - s * row[j]
    return alpha


@numba.njit(**FAST)
def _paper_sample(inverse, weights, addresses, target, regularization):
    """Algorithm I of Laufer and Coghill, or with regularization Algorithm II, line by line."""
    a, u = np.zeros(len(weights)), np.empty(len(weights))
    for i in range(addresses[0], len(weights)):
        for address in addresses:
            a[i] += inverse[i, address]
    alpha = _givens(inverse, a, u, addresses[0])
    change = (target - weights[addresses].sum()) / alpha * u
    for address in addresses[: len(addresses) * (regularization > 0)]:
        a[address:] = regularization * inverse[address:, address]
        alpha = _givens(inverse, a, u, address)
        change += regularization * (target / len(addresses) - weights[address]) / alpha * u
    weights += change
    return weights[addresses].sum()


def paper(information, weights, regularization):
    inverse = scipy.linalg.solve_triangular(np.linalg.cholesky(information), np.eye(len(weights)), lower=True)
    inverse, weights = np.ascontiguousarray(inverse), weights[:, 0].copy()
    return lambda sample: _paper_sample(inverse, weights, sample.addresses, sample.target[0], regularization)


@numba.njit(**FAST)
def _sparse_product(upper, addresses, x):
    gain = np.zeros(len(x))
    for address in addresses:
        for i in range(address):
            gain[i] += x[address] * upper[i, address]
        for i in range(address, len(x)):
            gain[i] += x[address] * upper[address, i]
    return gain


def blas_rls(information, weights, regularization):
    """One `dsyr` a row on the covariance's upper triangle. P x skips the zeros of x where they are many."""
    upper, weights = np.asfortranarray(np.linalg.inv(information)), weights.copy("F")

    def absorb(x, addresses, target, noise):
        sparse = 30 * len(addresses) < len(x)
        gain = _sparse_product(upper, addresses, x) if sparse else blas.dsymv(1.0, upper, x)
        scale = 1 / (noise + gain @ x)
        blas.dsyr(-scale, gain, a=upper, overwrite_a=True)
        blas.dger(scale, gain, target - x @ weights, a=weights, overwrite_a=True)

    def learn(sample):
        absorb(*sample, 1.0)
        for k in range(len(sample.addresses) * (regularization > 0)):
            unit = np.zeros(len(weights))
            unit[sample.addresses[k]] = 1.0
            absorb(
                unit, sample.addresses[k : k + 1], sample.target / len(sample.addresses), 1 / regularization
            )
        return sample.dense @ weights

    return learn


def padasip_rls(information, weights, _):
    rls = padasip.filters.FilterRLS(len(weights), mu=1.0, w=weights[:, 0].copy())
    rls.R = np.linalg.inv(information)

    def learn(sample):
        rls.adapt(sample.target[0], sample.dense)
        return rls.predict(sample.dense)

    return learn


def pyroomacoustics_rls(information, weights, _):
    rls = RLS(len(weights), lmbd=1.0, dtype=np.float64)
    rls.P, rls.w = np.linalg.inv(information), weights[:, 0].copy()

    def learn(sample):
        # It is a transversal filter, whose delay line is replaced here by the association row.
        rls.x = SimpleNamespace(push=lambda _: None, top=lambda _: sample.dense)
        rls.n = 0
        rls.update(0.0, sample.target[0])
        return rls.w @ sample.dense

    return learn


def river_regression(information, weights, _):
    model, size = BayesianLinearRegression(), len(weights)
    model._idx, model._cap = {address: address for address in range(size)}, size
    model._ss_arr, model._ss_inv_arr = information.copy(), np.asfortranarray(np.linalg.inv(information))
    model._eta_arr = information @ weights[:, 0]

    def learn(sample):
        features = dict.fromkeys(sample.addresses.tolist(), 1.0)
        model.learn_one(features, sample.target[0])
        return model.predict_one(features)

    return learn

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import LinearNDInterpolator, RegularGridInterpolator

from cmac_client.errors import BadInput
from cmac_service import Model
from cmac_service.analysis import constant_target, generalization_error

RANDOM = np.random.default_rng(0)
UNEVEN = np.array([[30], [3], [11], [12], [26], [47]])
SIDES = [0, 5, 13, 20], [2, 9, 15]
GRID = np.array([(a, b) for a in SIDES[0] for b in SIDES[1]])
SCATTERED = np.unique(RANDOM.integers(24, size=(14, 2)), axis=0) + RANDOM.uniform(0, 0.1, (1, 2))


def test_the_papers_norms():
    bounds = {d: generalization_error(range(0, 256, d), 32).bound for d in (10, 16, 8, 22)}
    assert round(bounds[10], 4) == 1.1876
    assert bounds[16] < 1e-11 and bounds[8] < 1e-11
    assert round(bounds[22], 4) == 0.6771  # The paper prints 0.7099.


@pytest.mark.parametrize(
    ("layers", "spacing"), [*((32, d) for d in range(16, 33)), (16, 11), (8, 3), (32, 10), (64, 80), (4, 9)]
)
def test_equations_7_to_9_are_the_pseudo_inverse_solution_away_from_the_edges(layers, spacing):
    count = 200
    weights = np.arange(count * spacing + layers)

    def rows(levels):  # With one input, level k activates the weights k … k + C − 1.
        return ((weights >= levels[:, None]) & (weights < levels[:, None] + layers)).astype(float)

    train, middle = rows(spacing * np.arange(count)), rows(spacing * count // 2 + np.arange(spacing))
    solution = train.T @ np.linalg.solve(train @ train.T, np.ones(count))
    found, active = constant_target(layers, spacing), np.sort(solution[middle[0] > 0])
    assert found.error == pytest.approx(np.abs(middle @ solution - 1).max(), abs=1e-4)
    assert_allclose(
        active, [found.low_weight] * found.low_count + [found.high_weight] * found.high_count, atol=2e-4
    )


def interpolated(points, targets, test):
    if points is UNEVEN:
        return np.interp(test[:, 0], np.sort(points[:, 0]), targets[points[:, 0].argsort()])
    if points is GRID:
        return RegularGridInterpolator(SIDES, targets.reshape(4, 3))(test)
    return LinearNDInterpolator(points, targets)(test)


@pytest.mark.parametrize("points", [UNEVEN, GRID, SCATTERED], ids=["uneven", "grid", "scattered"])
@pytest.mark.parametrize("term", [{}, {"basis": "tent", "offsets": "spread"}], ids=["binary", "tent"])
@pytest.mark.parametrize(
    ("learner", "solution", "epochs"),
    [
        ({"kind": "lms", "rate": 1}, {}, 3000),
        ({"regularization": 0.3, "delta": 5}, {"regularization": 0.3, "delta": 5}, 1),
        ({"kind": "averaging", "averaging": "recursive"}, {"regularization": math.inf}, 1),
    ],
    ids=["lms", "regularized", "averaging"],
)
def test_h_gives_a_trained_models_deviation_and_its_bound_is_reached(points, term, learner, solution, epochs):
    found = generalization_error(points, 8, **term, **solution)
    names, targets = ["a", "b"][: points.shape[1]], found.worst_target
    model = Model(
        {
            "inputs": [{"name": name, "min": 0, "max": 64} for name in names],
            "outputs": [{"name": "y"}],
            "terms": [{"inputs": names, "layers": 8, "resolution": 64, **term}],
            "learner": learner,
        }
    )
    model.update(np.tile(points, (epochs, 1)), np.tile(targets, epochs)[:, None])
    deviation = interpolated(points, targets, found.test) - model.predict(found.test)[:, 0]
    known = np.isfinite(deviation)  # SciPy's hull is a rounding error smaller.
    assert known.mean() > 0.95 and len(found.test) > 40
    assert_allclose(deviation[known], (found.matrix @ targets)[known], atol=1e-6)
    assert np.nanmax(np.abs(deviation)) == pytest.approx(found.bound, abs=1e-6)


def test_any_regularization_removes_the_error_of_a_constant_but_not_the_worst_case():
    plain, smooth = (generalization_error(range(0, 256, 22), 32, regularization=r) for r in (0, 0.01))
    assert plain.constant_error > 0.19 and smooth.constant_error < 1e-9
    assert 0.9 * plain.bound < smooth.bound < plain.bound


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([3], {}, "2 to 4096"),
        (range(5000), {}, "2 to 4096"),
        ([1, 5, 5], {}, "twice"),
        ([-1, 5], {}, "levels from 0"),
        ([0, np.nan], {}, "got nan"),
        ([[0, 1], [2]], {}, "equally long"),
        ([[0, 0], [1, 1], [2, 2]], {}, "no volume"),
        ([0, 5], {"layers": 0}, "layers"),
        ([0, 5], {"regularization": -1}, "regularization"),
        ([0, 5], {"test": [9]}, "no test point"),
        ([0, 5], {"test": [[1, 2]]}, "test points 2"),
    ],
)
def test_bad_arguments_are_named(points, options, message):
    with pytest.raises(BadInput, match=message):
        generalization_error(points, **{"layers": 4} | options)

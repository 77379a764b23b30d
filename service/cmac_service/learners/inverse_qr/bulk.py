"""Long batches as normal equations: the same minimiser as row by row, for one O(n³) step at the end.

With S = √D·L and the batch's Gram matrix G, the new covariance is Sᵀ(I + S G Sᵀ)⁻¹S. So if C is the Cholesky
factor of I + S G Sᵀ, then C⁻¹S is the new S: still triangular, and zero in the same tiles.
"""

import numpy as np

from cmac_service.features.layout import PANEL
from cmac_service.features.rows import Rows, row_error, total_pull
from cmac_service.features.table import Table, add_to_weights
from cmac_service.jit import IntMatrix, Ints, Matrix, kernel
from cmac_service.lanes import at
from cmac_service.learners.inverse_qr.factor import Factor, as_tiles

MOST_SLOTS = 4352  # Four dense matrices of this side take 600 MB.
# Rounding in G is about 1e-16 of Σ prior·x², and must stay far below the prior's own information.
MOST_EVIDENCE = 1e13
_DENSE_ADVANTAGE = 24  # How many multiply-adds a matrix product does in the time of one that is scattered.


class NormalEquations:
    def __init__(self, outputs: int, most_slots: int) -> None:
        self.most_slots = most_slots
        self.evidence = 0.0
        self._gram = np.zeros((most_slots, most_slots))  # Pages that no slot reaches are never touched.
        self._moments = np.zeros((most_slots, outputs))  # Xᵀ(y − Xw), and the same for the pulls.
        self._slots = 0

    def add(self, table: Table, slots: int, rows: Rows, targets: Matrix, regularization: float) -> None:
        self._slots, count = slots, len(targets)
        errors, columns, used = np.empty_like(targets), np.full(slots, -1), np.empty(slots, np.int64)
        width, evidence = _survey(
            table, rows, targets, regularization, self._gram, self._moments, errors, columns, used
        )
        self.evidence += evidence
        if count * width > _DENSE_ADVANTAGE**0.5 * rows.starts[count]:
            _add_sparse(rows, errors, self._gram, self._moments)
            return
        # Rows of a trajectory share their cells, so over the columns that they use they are nearly dense.
        dense = np.zeros((count, width))
        _densify(rows, columns, dense)
        _add_dense(dense.T @ dense, used, self._gram)
        self._moments[used[:width]] += dense.T @ errors

    def solve(self, factor: Factor, owners: IntMatrix, table: Table) -> int:
        """Fold all that was added into the factor and the weights. Return how many weights were new."""
        panels, size = self._slots // PANEL, self._slots
        new = np.flatnonzero((factor.diagonal[:size] == 0) & (np.diag(self._gram)[:size] > 0))
        factor.diagonal[new] = table.slots["prior"][new]
        order = factor.top_down[factor.top_down < panels][::-1]
        slots = (PANEL * order[:, None] + np.arange(PANEL)).ravel()
        kept = np.flatnonzero(owners.max(axis=1) < panels)
        down, across = np.argsort(order)[owners[kept]].T
        gram = self._gram[np.ix_(slots, slots)]
        del self._gram

        alive = factor.diagonal[slots] > 0
        root = np.zeros((size, size))
        root.reshape(panels, PANEL, panels, PANEL)[down, :, across, :] = as_tiles(factor)[kept]
        root *= np.sqrt(np.where(alive, factor.diagonal[slots], 1.0))[:, None]
        gram = root @ gram @ root.T
        gram[np.diag_indices(size)] += 1
        gram = np.linalg.cholesky(gram)
        _solve_lower(gram, root)
        change = np.empty_like(self._moments[:size])
        change[slots] = root.T @ (root @ self._moments[slots])

        scale = np.diag(root).copy()
        root /= scale[:, None]
        factor.diagonal[slots] = np.where(alive, scale**2, 0.0)
        as_tiles(factor)[kept] = root.reshape(panels, PANEL, panels, PANEL)[down, :, across, :]
        add_to_weights(table, change)
        return len(new)


def _solve_lower(left: Matrix, right: Matrix, side: int = 64) -> None:
    """right ← left⁻¹·right, both lower triangular. SciPy's routine for this would hold the GIL throughout."""
    for first in range(0, len(left), side):
        last = first + side
        right[first:last, :first] -= left[first:last, :first] @ right[:first, :first]
        right[first:last, :last] = np.tril(
            np.linalg.solve(left[first:last, first:last], right[first:last, :last]), first
        )


@kernel
def _survey(
    table: Table,
    rows: Rows,
    targets: Matrix,
    regularization: float,
    gram: Matrix,
    moments: Matrix,
    errors: Matrix,
    columns: Ints,
    used: Ints,
) -> tuple[int, float]:
    """Find the errors, add the pulls, and number the slots in use. Return their count and Σ prior·x²."""
    width, evidence = 0, 0.0
    for row in range(len(targets)):
        row_error(rows, row, table.weights, targets[row], errors[row])
        share = 1 / total_pull(rows, row) if regularization > 0 else 0.0
        for k in range(rows.starts[row], rows.starts[row + 1]):
            slot, pull = at(rows.slots, k), regularization * at(rows.pulls, k)
            if at(columns, slot) < 0:
                columns[slot], used[width] = width, slot
                width += 1
            if row % 16 == 0:
                evidence += 16 * table.slots[slot]["prior"] * rows.values[k] ** 2
            if pull > 0:
                gram[slot, slot] += pull
                for output in range(targets.shape[1]):
                    moments[slot, output] += pull * (
                        share * targets[row, output] - table.weights[slot, output]
                    )
    return width, evidence


@kernel
def _add_sparse(rows: Rows, errors: Matrix, gram: Matrix, moments: Matrix) -> None:
    for row in range(len(errors)):
        for k in range(rows.starts[row], rows.starts[row + 1]):
            slot, value = rows.slots[k], rows.values[k]
            for other in range(rows.starts[row], rows.starts[row + 1]):
                gram[slot, at(rows.slots, other)] += value * at(rows.values, other)
            for output in range(errors.shape[1]):
                moments[slot, output] += value * errors[row, output]


@kernel
def _densify(rows: Rows, columns: Ints, dense: Matrix) -> None:
    for row in range(len(dense)):
        for k in range(rows.starts[row], rows.starts[row + 1]):
            dense[row, at(columns, at(rows.slots, k))] += at(rows.values, k)


@kernel
def _add_dense(part: Matrix, used: Ints, gram: Matrix) -> None:
    for i in range(len(part)):
        for j in range(len(part)):
            gram[used[i], used[j]] += part[i, j]

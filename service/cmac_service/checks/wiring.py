"""Does the robot's file describe these joints? A sign or an order can be wrong in all signals alike.

Two searches run side by side: for gravity's direction, and over `_rewirings` and `_couplings`, which are
other ways in which the signals may meet the file's joints.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, product
from typing import Literal, NamedTuple

import numpy as np

from cmac_service.arm.sizes import Body, measure_arm
from cmac_service.checks.mount import find_gravity
from cmac_service.checks.regression import Floats, least_squares
from cmac_service.checks.rigid import TRAVEL, beyond_drives, error_sizes, rigid_torques
from cmac_service.spec.arm import Arm
from cmac_service.spec.coupling import MAX_COUPLINGS, Coupling

_ROWS = 300
# Another wiring is believed if the product of the joints' errors is so many times smaller. On a symmetric arm
# a moved zero fits as the likelier wrong sign does. A shared motor changes only two joints' friction.
_DECISIVE = {"sign": 4.0, "zero": 5.0, "order": 4.0, "efforts": 4.0, "angle": 4.0, "motor": 2.5}
# A wrong wiring can pass for another mount. Then both are departures from the file, and less decides.
_RIVAL = 1.6
_ANGLES: tuple[Literal["angle", "linkage"], ...] = ("angle", "linkage")


class Wiring(NamedTuple):
    """The signals as the file's joints would have them, if `claim` held."""

    kind: Literal["given", "sign", "zero", "order", "efforts", "angle", "motor"]
    claim: str
    x: Floats
    y: Floats
    couplings: Sequence[Coupling] = ()  # That the arm lacks.

    def applied(self, arm: Arm) -> Arm:
        """The arm with these couplings too."""
        return arm.model_copy(update={"couplings": [*arm.couplings, *self.couplings]})

    @property
    def entries(self) -> str:
        """These couplings as a spec has them, for a message."""
        return ", ".join(
            json.dumps(each.model_dump(exclude_none=True), ensure_ascii=False) for each in self.couplings
        )


class Findings(NamedTuple):
    body: Body  # With gravity as it was found.
    gravity: Floats | None  # In m/s², where that is not the arm's.
    rewiring: Wiring | None  # The one that fits far better than the given, if any does.


def examine(x: Floats, y: Floats, arm: Arm) -> Findings:
    """Hold the torques `y` against an arm's geometry. `x` is the motion in SI units."""
    stated, every = _body(arm), len(x) // _ROWS + 1 | 1
    x, y, names = x[::every], y[::every], [repr(joint.name) for joint in arm.joints]
    moving = np.flatnonzero(np.ptp(x[:, : len(names)], axis=0) > TRAVEL).tolist()
    gravity = find_gravity(x, y, stated) if moving else None
    body = _mounted(stated, gravity)
    best, least = None, _misfit(Wiring("given", "", x, y), body)
    if moving:
        for wiring in chain(_rewirings(x, y, arm, names, moving), _couplings(x, y, arm, moving)):
            wired = _body(wiring.applied(arm)) if wiring.couplings else stated
            decisive = _DECISIVE[wiring.kind] ** max(1, len(wiring.couplings))
            readings = [(_mounted(wired, gravity), decisive)]
            if gravity is not None:
                readings.append((wired, decisive if wiring.couplings else _RIVAL))
            for mounted, factor in readings:
                if (misfit := _misfit(wiring, mounted) + np.log(factor)) < least:
                    best, least = wiring, misfit
    return Findings(body, gravity, best)


def _body(arm: Arm) -> Body:
    body = measure_arm(arm).body
    assert body
    return body


def _mounted(body: Body, gravity: Floats | None) -> Body:
    return body if gravity is None else body._replace(tree=body.tree._replace(lift=-gravity))


def _misfit(wiring: Wiring, body: Body) -> float:
    """The file's gravity and its inertia each get one positive factor, since a robot may compensate."""
    values = beyond_drives(wiring.x, np.dstack([wiring.y, *rigid_torques(wiring.x, body)]), body)
    left, kept = values[..., 0], np.ones(values.shape[2] - 1)
    for _ in range(3):
        sizes = error_sizes(left, wiring.y)
        rows = (values / sizes[:, None]).reshape(left.size, -1)
        shares = least_squares(rows[:, 1:] * kept, rows[:, 0])[0]
        kept[:2] *= shares[:2] >= 0
        left = values[..., 0] - values[..., 1:] @ (shares * kept)
    return float(np.log(error_sizes(left, wiring.y)).sum())


def _rewirings(x: Floats, y: Floats, arm: Arm, names: list[str], moving: list[int]) -> Iterator[Wiring]:
    count = len(names)
    for j, name in enumerate(names):
        signs = np.where(np.arange(count) == j, -1.0, 1.0)
        yield Wiring("sign", f"{name} had the opposite sign", x * np.tile(signs, 3), y * signs)
        for degrees in () if arm.joints[j].sliding else (90, -90, 180):
            moved = x + np.radians(degrees) * (np.arange(3 * count) == j)
            yield Wiring("zero", f"the zero of {name} were moved by {degrees} degrees", moved, y)
    for j, k in combinations(moving, 2):
        order = np.arange(count)
        order[[j, k]] = k, j
        claim = f"{names[j]} and {names[k]} were swapped"
        swapped = np.r_[order, order + count, order + 2 * count]
        yield Wiring("order", claim, x[:, swapped], y[:, order])
        yield Wiring("efforts", f"the efforts of {claim}", x, y[:, order])


def _couplings(x: Floats, y: Floats, arm: Arm, moving: list[int]) -> Iterator[Wiring]:
    """Between a joint and its parent: one angle that includes the other, or motors that turn both."""
    names = [arm.joints[j].name for j in moving]
    for (child, parent), joint, scale in zip(arm.parents.items(), arm.joints, arm.scales, strict=True):
        if child not in names or parent not in names or len(arm.couplings) + 2 > MAX_COUPLINGS:
            continue
        sums = [{parent: sign, child: 1.0} for sign in (1.0, -1.0)]
        motors = [Coupling(kind="motor", joints=joints) for joints in sums]
        for chosen in (motors[:1], motors[1:], motors):
            subject = "one motor" if len(chosen) == 1 else "a differential"
            yield Wiring("motor", f"{subject} turned both {parent!r} and {child!r}", x, y, chosen)
        if child not in [coupling.child(arm.parents) for coupling in arm.couplings]:
            ends = None if joint.periodic else (joint.position[0] * scale, joint.position[1] * scale)
            for joints, kind in product(sums, _ANGLES):
                claim = f"the angle of {child!r} included that of {parent!r}"
                yield Wiring("angle", claim, x, y, [Coupling(kind=kind, joints=joints, position=ends)])

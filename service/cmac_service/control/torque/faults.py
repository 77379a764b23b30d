"""The supervisor's table: each fault's message, its dwell in times `proof_s`, and what stays on."""

from cmac_service.control.law import Fault

_WRONG_SIGN = "Check that your controller applies feedback + feedforward, in the order of the spec's joints"
_WRONG_SENSOR = "Check the sensor, its sign and unit, and the order of the joints"
_WORSE = (
    "worse than feedback alone: the feedback of {joint} spent more on cancelling the feedforward than the "
    "motion needed. Check the load and the order of the joints"
)
_TWICE = (
    "feedforward counted twice: the feedback of {joint} held as much torque again as the feedforward, "
    "beside what its tracking error gives. Pass only your controller's correction as `feedback`, without "
    "gravity, a nominal model or a motor's reported torque"
)
# `supervisor.suspicions` has each row's statistic and threshold.
OPPOSED, LIFTED, REVERSED, RUNAWAY, ECHOED, DOUBLED, OSCILLATION, VELOCITY, POSITION, SIGN = range(10)
FAULTS = (
    Fault(f"{_WORSE}, and roll back or reset a model that has learned wrong data", dwell=2.0),
    Fault(f"{_WORSE}, and whether something lifts the arm", holds=True, dwell=2.0),
    Fault(
        "wrong sign or overload: the feedback of {joint} kept pushing the same way as the feedforward. "
        + _WRONG_SIGN,
        dwell=3.0,
    ),
    Fault(
        "wrong sign or overload: the feedback of {joint} grew with the feedforward. "
        f"{_WRONG_SIGN}, and that nothing is in the way",
        dwell=0.5,
    ),
    Fault(_TWICE, dwell=4.0),
    Fault(_TWICE, dwell=12.0),  # An integral that has carried the arm looks the same until it has unwound.
    Fault(
        "oscillation: the feedback of {joint} kept swinging. "
        "Check that your controller is stable alone, and its delay",
        holds=True,
        dwell=7.0,  # An arm that falls onto gains with little damping takes so long to show that it settles.
    ),
    Fault(
        "dead or wrong sensor: the velocity of {joint} did not follow the desired motion, and the other "
        f"signals did not show it. {_WRONG_SENSOR}",
        holds=True,
        moves_on=True,
        dwell=2.0,
    ),
    Fault(
        f"dead or wrong sensor: the position of {{joint}} did not agree with its velocity. {_WRONG_SENSOR}",
        holds=True,
        moves_on=True,
        dwell=2.0,
    ),
    Fault(
        "dead or wrong sensor: the feedback of {joint} had the opposite sign to its tracking error. "
        "Check the signs of the feedback and of the velocity that you pass",
        dwell=2.0,
    ),
)
DWELLS = tuple(fault.dwell for fault in FAULTS)
HARMS = sum(1 << row for row, fault in enumerate(FAULTS) if not fault.holds)  # Still watched after a trip.

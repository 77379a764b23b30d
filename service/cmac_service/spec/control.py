"""What `step` needs to know about the loop that it runs in."""

from cmac_service.spec.parts import Part, Positive


class ControlSettings(Part):
    rate_hz: Positive
    """Ticks a second."""
    kp: list[Positive]
    kd: list[Positive]

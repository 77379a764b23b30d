"""The flags under `--robot.cmac`. LeRobot shows the comments in its `--help`."""

from dataclasses import dataclass


@dataclass
class Settings:
    # From 0.1 to 10. Larger gives calmer commands, and a larger error.
    smoothness: float = 1.0
    # Correct the gripper too. It then also closes sooner.
    gripper: bool = False
    # Use what was learned, and learn no more.
    frozen: bool = False
    # The arm has changed, as by a new camera, and nothing touches it: learn what the model now misses.
    relearn: bool = False
    # The URL of a cmac-service that holds the model and shows it. Its token comes from CMAC_TOKEN.
    server: str | None = None

    def __post_init__(self) -> None:
        if not 0.1 <= self.smoothness <= 10:
            raise ValueError(f"cmac.smoothness must be from 0.1 to 10, got {self.smoothness}")
        if (self.frozen or self.relearn) and self.server:
            raise ValueError("cmac.frozen and cmac.relearn are for a local model; a server has its dashboard")
        if self.frozen and self.relearn:
            raise ValueError("cmac.relearn needs a model that is not frozen")

"""A learning torque controller for a Franka, on pylibfranka.

    cmac-service serve &
    python franka.py ROBOT_ADDRESS fr3.urdf

THE ARM MOVES: every joint swings by up to 0.25 rad each way from where it stands. The first cycle runs in
shadow mode, on the PD controller alone. If the wiring check then passes, the rest run with the feedforward.
With --guide, you can then move the arm by hand.
"""

import argparse
import gc
import sys

import numpy as np
import pylibfranka as franka

import cmac_service
from cmac_client import Client, CmacError, Dynamics, Flag

RATE_HZ = 1000
KP = np.array([600.0, 600, 600, 600, 250, 150, 50])  # Nm/rad.
KD = np.array([50.0, 50, 50, 50, 30, 25, 15])  # Nm s/rad.
MAX_TORQUE = np.array([87.0, 87, 87, 87, 12, 12, 12])  # Nm, with the gravity torque that the robot adds.
MAX_TORQUE_STEP = 0.99  # Nm a tick. The robot stops at 1,000 Nm/s, and reports torques in single precision.

CYCLE_S = 5
SWING = 0.25  # rad.
SWING_HZ = np.array([0.3, 0.2, 0.5, 0.4, 0.6, 0.7, 0.8])  # All differ, so that swapped joints show.
CLEARANCE = 0.1  # rad, from the ends of a joint's range.
AT_REST = 0.01  # rad/s.


def plan(start: np.ndarray, size: int = 1, reach: np.ndarray | float = 0.0) -> np.ndarray:
    """One cycle from rest to rest: for each tick, all positions, velocities and accelerations.

    Put your own motion here. It need not repeat. A larger `size` swings further and takes longer.
    Halfway through, the swings are `reach` away from the start.
    """
    t = np.arange(size * CYCLE_S * RATE_HZ)[:, None] / (size * RATE_HZ)
    swings = size * SWING * np.sin(2 * np.pi * SWING_HZ * t)
    position = start + np.sin(np.pi * t / CYCLE_S) ** 2 * (reach + swings)
    velocity = np.gradient(position, 1 / RATE_HZ, axis=0)
    return np.hstack([position, velocity, np.gradient(velocity, 1 / RATE_HZ, axis=0)])


def within_limits(torque: np.ndarray, last: np.ndarray, gravity: np.ndarray) -> np.ndarray:
    """`writeOnce` limits nothing. The client keeps the feedforward in bounds, but a push moves the PD."""
    torque = np.minimum(np.maximum(torque, -MAX_TORQUE - gravity), MAX_TORQUE - gravity)
    return np.minimum(np.maximum(torque, last - MAX_TORQUE_STEP), last + MAX_TORQUE_STEP)


def control(robot: franka.Robot, law) -> None:
    """Run a loop that prints nothing and waits only for the robot, until `law` gives no more torque."""
    own_model = robot.load_model()
    gc.disable()  # A collection can outlast the 20 ticks that the robot waits for.
    active, tick = robot.start_torque_control(), 0
    try:
        while True:
            state, period = active.readOnce()
            elapsed = round(period.to_sec() * RATE_HZ)  # More than 1 after a lost packet.
            tick += elapsed
            last = np.array(state.tau_J_d)
            if (torque := law(tick, elapsed, np.array(state.q), np.array(state.dq), last)) is None:
                break
            torque = within_limits(torque, last, np.array(own_model.gravity(state)))
            active.writeOnce(franka.Torques(torque.tolist()))
        command = franka.Torques(last.tolist())
        command.motion_finished = True
        active.writeOnce(command)
    finally:
        del active  # This stops a motion that has not finished.
        gc.enable()


def move(robot: franka.Robot, model, cycle: np.ndarray, cycles: int) -> np.ndarray:
    """Follow the cycle on PD plus the feedforward. Returns each cycle's RMS error."""
    squares, counts = np.zeros(cycles), np.zeros(cycles)

    def law(tick, elapsed, position, velocity, last):
        number, row = divmod(tick, len(cycle))
        if number >= cycles:
            return None
        desired = cycle[row]
        error = desired[:7] - position
        squares[number] += error @ error
        counts[number] += len(error)
        feedback = KP * error + KD * (desired[7:14] - velocity)
        return feedback + model.step(
            desired, feedback, velocity, position=position, applied=last, elapsed=max(1, elapsed)
        )

    model.restart()
    control(robot, law)
    return np.sqrt(squares / counts)


def guide(robot: franka.Robot, dynamics: Dynamics, seconds: float) -> None:
    """Let a hand move the arm, with no gains and no server, for so long and then until it rests."""

    def law(tick, elapsed, position, velocity, last):
        is_over = tick >= seconds * RATE_HZ and np.abs(velocity).max() < AT_REST
        return None if is_over else dynamics.guide(position, velocity)

    control(robot, law)


def franka_spec(file: str) -> dict:
    """The arm form from the robot's URDF or MJCF, with this controller's gains."""
    spec = cmac_service.arm_spec(file)
    joints = spec["arm"]["joints"]
    if len(joints) != len(KP):
        sys.exit(f"{file} has the joints {[joint['name'] for joint in joints]}; give the file of one arm")
    for joint, kp, kd in zip(joints, KP.tolist(), KD.tolist(), strict=True):
        joint.update(kp=kp, kd=kd)
    spec["arm"]["rate_hz"] = RATE_HZ
    return spec


def check_room(spec: dict, cycle: np.ndarray) -> None:
    """Stop before any motion if the plan comes near the end of a joint's range."""
    for joint, positions in zip(spec["arm"]["joints"], cycle.T, strict=False):
        low, high = joint["position"]
        if positions.min() < low + CLEARANCE or positions.max() > high - CLEARANCE:
            sys.exit(f"{joint['name']} is too near the end of its range: guide the arm to a middle pose")


def check_wiring(client: Client, name: str) -> None:
    """Print the commissioning report, and stop if the loop is not fit to go live."""
    report = client.commission(name)
    for check in report["checks"]:
        print(f"{'ok    ' if check['passed'] else 'FAILED'} {check['name']}: {check['message']}")
    if not report["fit"]:
        sys.exit(f"{name!r} stays in shadow mode")


def run(args: argparse.Namespace) -> None:
    """Shadow mode, the wiring check, live, and then perhaps guiding."""
    spec, client = franka_spec(args.file), Client(args.url)
    client.create(args.model, spec, mode="shadow")
    # The client comes first: `Robot` raises this thread's priority, which later threads would inherit.
    with client.realtime(args.model, rate_hz=RATE_HZ) as model:
        client.shadow(args.model)  # A model from an earlier run is checked again too.
        sys.setswitchinterval(1e-4)  # The thread that reconnects then holds up no tick for longer.
        config = franka.RealtimeConfig.kIgnore if args.simulated else franka.RealtimeConfig.kEnforce
        robot = franka.Robot(args.robot, config)
        check_room(spec, plan(np.array(robot.read_once().q)))
        if not args.yes:
            input("The arm will move. Clear its surroundings, hold the stop button, and press Enter. ")

        (alone,) = move(robot, model, plan(np.array(robot.read_once().q)), 1)
        print(f"PD alone: {1e3 * alone:.3f} mrad")
        check_wiring(client, args.model)

        cycle = plan(np.array(robot.read_once().q))
        check_room(spec, cycle)
        client.resume(args.model)
        for number, error in enumerate(move(robot, model, cycle, args.cycles), 1):
            print(f"live, cycle {number}: {1e3 * error:.3f} mrad, {alone / error:.0f} times better")
        if args.guide:  # Small swings say too little about the poses that a hand can reach.
            start = np.array(robot.read_once().q)
            middle = np.mean([joint["position"] for joint in spec["arm"]["joints"]], axis=1)
            cycle = plan(start, size=2, reach=middle - start)
            check_room(spec, cycle)
            if not args.yes:
                input(
                    "The arm will swing widely about the middle of its ranges. Make room, and press Enter. "
                )
            move(robot, model, cycle, 1)
        status = model.status()
        print(f"{status.misses} of {status.ticks} ticks had no reply on time; {status.reconnects} reconnects")
        if Flag.TRIPPED in status.flags:
            sys.exit(f"the feedforward was stopped: {client.status(args.model)['reason']}")
    if args.guide:
        dynamics = client.dynamics(args.model)
        dynamics.guide(robot.read_once().q, np.zeros(7))  # If it is refused, then before the arm goes limp.
        if not args.yes:
            input("The arm will go limp, and follow your hand. Take hold of it, and press Enter. ")
        guide(robot, dynamics, args.guide)


def main() -> None:
    """Commission in shadow mode, then run live."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("robot", help="the robot's address")
    parser.add_argument("file", help="its URDF or MJCF")
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="the server")
    parser.add_argument("--model", default="franka", help="the model's name")
    parser.add_argument("--cycles", type=int, default=4, help=f"live cycles, of {CYCLE_S} s each")
    parser.add_argument("--guide", type=float, default=0, help="seconds of hand-guiding at the end")
    parser.add_argument("--simulated", action="store_true", help="need no real-time kernel")
    parser.add_argument("--yes", action="store_true", help="move without asking")
    try:
        run(parser.parse_args())
    except (CmacError, franka.FrankaException) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

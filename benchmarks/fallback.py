"""A killed server, a trip, a stall, hand-guiding and the cost of `Dynamics`: python -m benchmarks.fallback"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.markdown import table
from cmac_client import Client
from cmac_service.model import from_state
from support.plants.soft_arm import RATE_HZ, SoftArm, moves, poses, trained
from support.rigs import cpp_client
from support.rigs.guiding import file_gravity, hand_share, release, sweep, worst_pose
from support.rigs.outages import Ride, Rider, local
from support.rigs.servers import Server

LEARNED_S = 1, 2, 5, 10, 30, 120
TASKS = {"at rest": {"stays": True}, "moves of 3 s": {"move_s": 3.0}, "moves of 2 s": {"move_s": 2.0}}


def outage(source, geometry, bridge, seed, seconds):
    """For each task, the tip's farthest error in mm: on each client, with true gravity, and with none."""
    with tempfile.TemporaryDirectory() as data, Server(Path(data, "data")) as server, ExitStack() as stack:
        client, riders = Client(server.url), []
        trained(source, geometry, seconds=seconds).save(Path(data, "model"))
        for settings in TASKS.values():
            for opened in client.realtime, lambda name: cpp_client.CppRealtime(bridge, server.url, name):
                client.upload(name := f"arm{len(riders)}", Path(data, "model"))
                riders.append(Rider(source, stack.enter_context(opened(name)), seed=seed, **settings))
        ride = Ride(riders)
        ride.run(8.5)  # An arm sinks while the output first rises, and takes seconds to creep back.
        killed = ride.ticks
        server.process.kill()
        ride.run(9)
    for task, python, cpp in zip(TASKS, riders[::2], riders[1::2], strict=True):
        held = python.replayed()
        outputs = iter([tick.feedforward * (k < killed) for k, tick in enumerate(held.ticks)])
        rides = [python, cpp, held, python.replayed(lambda *_, outputs=outputs, **__: next(outputs))]
        errors = (f"{1e3 * rider.farthest(killed):.1f}" for rider in rides)
        yield [Path(source).stem, "yes" if geometry else "no", task, *errors]


def trips(source, geometry, seed, seconds):
    """A velocity sensor dies during moves of 2 s: between two of them, or at the joint's top speed.

    The tip's drop in mm after the trip, and before it. Then the whole drop with exact inverse dynamics, and
    for a model that is not told the position.
    """
    learned, truth = trained(source, geometry, seconds=seconds), SoftArm(source)
    count = len(learned.spec.outputs)
    for joint, when in product(sorted({0, 1, count - 1}), ("at rest", "at top speed")):
        model, blind = (from_state(*learned.engine.state()) for _ in range(2))
        rider, tripped = Rider(source, local(model.step), seed=seed), 0
        fastest = int(abs(rider.rows[: 8 * RATE_HZ, count + joint]).argmax())
        died = RATE_HZ + (2 * RATE_HZ if when == "at rest" else fastest)
        for k in range(14 * RATE_HZ):
            if k == died:
                rider.lose_sensor(joint)
            tripped = tripped if model.reason else k
            rider.tick()
        exact = rider.replayed(lambda desired, *_, **__: truth.torque(desired))
        untold = rider.replayed(lambda *tick, blind=blind, **_: blind.step(*tick))
        drops = rider.drop(tripped), rider.drop(died, tripped), exact.drop(died), untold.drop(died)
        arm = Path(source).stem, "yes" if geometry else "no"
        yield [*arm, joint + 1, when, *(f"{1e3 * drop:.1f}" for drop in drops), model.status()["holding"]]


def stall(source, seconds):
    """The tip's dip in mm, when the caller stalls for so long while the server is well."""
    with tempfile.TemporaryDirectory() as data, Server(Path(data, "data")) as server:
        client = Client(server.url)
        trained(source).save(Path(data, "model"))
        client.upload("arm", Path(data, "model"))
        with client.realtime("arm") as model:
            ride = Ride([Rider(source, model, stays=True)])
            ride.run(2)
            ride.pause(seconds)
            ride.run(2)
    return 1e3 * ride.riders[0].farthest(2 * RATE_HZ)


def guiding(source, through, seed, seconds):
    model = trained(source, through=through, seconds=seconds, seed=seed)
    if not model.dynamics().can_guide():
        return [Path(source).stem, through, "refused"]
    guide, rival, anywhere = (
        model.dynamics().guide,
        file_gravity(source, model.spec),
        poses(source, 10, seed, 1.25),
    )
    paths = sweep(source, seed), moves(poses(source, 4, seed), 3.0)
    shares = [hand_share(source, guide, rival, path) for path in paths]
    truth = SoftArm(source)

    def perfect(assist, q, v):
        return truth.gravity(q) + assist * truth.friction(v)

    shares += [hand_share(source, partial(perfect, assist), rival, paths[1]) for assist in (1 / 1.3, 1)]
    drift = max(release(source, guide, pose)[0] for pose in anywhere)
    harsh = [release(source, guide, pose, friction=1 / 1.3, noise=(2e-5, 0.01)) for pose in anywhere]
    thrown = release(source, guide, poses(source, 1, seed, 0.3)[0], 0.15, friction=1 / 1.3)[1]
    worst = [max(run[0] for run in harsh) * 1e3, max(run[2] for run in harsh), thrown[-1] / thrown[0]]
    return [Path(source).stem, through, *(f"{figure:.2f}" for figure in (*shares, 1e3 * drift, *worst))]


def refusals(source, geometry, seed):
    """After each time of learning, the drift in mm on gravity alone at its worst pose, and the verdict."""
    for seconds in LEARNED_S:
        robot = trained(source, geometry, seconds=seconds, seed=seed).dynamics()
        drift = release(source, lambda q, v, robot=robot: robot.gravity(q), worst_pose(source, robot, seed))[
            0
        ]
        yield f"{1e3 * drift:.1f}" + ", refused" * (not robot.can_guide())


def costs(bridge):
    """Microseconds of CPU time for seven joints."""
    robot, (q, v) = trained("seven").dynamics(), poses("seven", 2, 0)
    compiled = cpp_client.CppDynamics(bridge, robot.numbers, repeat=20_000)
    calls = {"gravity": [q], "mass_matrix": [q], "coriolis": [q, v], "friction": [v], "guide": [q, v]}
    calls["torque"] = [q, v, v]
    for method, state in calls.items():
        start = time.process_time()
        for _ in range(2000):
            getattr(robot, method)(*state)
        seconds = (time.process_time() - start) / 2000
        getattr(compiled, method)(*state)
        yield [method, f"{1e6 * seconds:.0f}", f"{1e6 * compiled.seconds:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["outage", "stalls", "trips", "guiding", "refusals", "costs"]
    )
    parser.add_argument("--robots", nargs="+", default=["two", "seven"], help="built-in arms, or files")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument(
        "--trained", type=int, default=30, metavar="S", help="of motion that a model has learned"
    )
    args = parser.parse_args()
    bridge = (
        cpp_client.load(cpp_client.build("Release", "bridge"))
        if {"outage", "costs"} & {*args.parts}
        else None
    )
    arms = list(product(args.robots, (True, False)))
    if "outage" in args.parts:
        rows = [row for arm in arms for row in outage(*arm, bridge, args.seed, args.trained)]
        killed = "Killed: Python, mm", "C++", "True gravity", "No gravity"
        table(["Arm", "Geometry", "Task", *killed], rows)
    if "stalls" in args.parts:
        rows = [[Path(arm).stem, *(f"{stall(arm, s):.1f}" for s in (0.2, 0.3))] for arm in args.robots]
        table(["Arm", "Dip after a stall of 0.2 s, mm", "of 0.3 s"], rows)
    if "trips" in args.parts:
        rows = [row for arm in arms for row in trips(*arm, args.seed, args.trained)]
        figures = "Drop after the trip, mm", "Before it", "Exact dynamics", "Without position"
        table(["Arm", "Geometry", "Dead joint", "Dies", *figures, "Holds"], rows)
    if "guiding" in args.parts:
        heads = [
            "Hand over the file's, steady",
            "from rest to rest",
            "that with true gravity and friction / 1.3",
            "with all friction",
            "Drift, mm",
            "with less friction and noise",
        ]
        rows = [
            guiding(arm, through, args.seed, args.trained)
            for arm in args.robots
            for through in ("step", "fit")
        ]
        table(["Arm", "Learned by", *heads, "Buzz over friction", "Energy left of a throw"], rows)
    if "refusals" in args.parts:
        rows = [[Path(arm[0]).stem, "yes" if arm[1] else "no", *refusals(*arm, args.seed)] for arm in arms]
        table(["Drift, mm", "Geometry", *(f"after {seconds} s" for seconds in LEARNED_S)], rows)
    if "costs" in args.parts:
        table(["Call", "NumPy, µs", "C++, µs"], list(costs(bridge)))


if __name__ == "__main__":
    main()

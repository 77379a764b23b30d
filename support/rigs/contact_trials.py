"""Lasting contact, and lasting changes of the arm. Each trial returns its figures."""

from dataclasses import replace

import numpy as np

from support.plants.torque_arms import harmonics, moves, still, targets

SURFACE = 2e4, 20  # Its stiffness in N/m, and its damping.


def lifts(arm, path):
    """For each row of a path, the tool's height, and how it changes with each joint."""
    poses = path[:, : len(arm.home)]
    heights = arm.heights(poses)
    return heights, np.column_stack(
        [(arm.heights(poses + 1e-6 * e) - heights) / 1e-6 for e in np.eye(len(arm.home))]
    )


def pressed(arm, path, newtons):
    """The tool's heights, and how far above them a surface lies that the gains alone press with `newtons`."""
    heights, levers = lifts(arm, path)
    return heights, newtons * ((levers**2 / arm.kp).sum(axis=1) + 1 / SURFACE[0])


def sliding(rig, plant, step, path, newtons, cycles):
    """Each cycle's trace. A surface rises in 2 s to where the gains alone press on it with `newtons`."""
    heights, depth = pressed(rig.arm, path, newtons)
    rising = np.interp(np.arange(len(path)) / rig.loop.rate_hz, [1, 3], [-0.5, 1])
    for cycle in range(cycles):
        yield plant.run(path, step, spring=(*SURFACE, heights + depth * (1 if cycle else rising), 1))


def slide(*arguments):
    """The mean force in each cycle of `sliding` after the first, and the share of them that was flagged."""
    forces, flagged = np.transpose([(each.force.mean(), each.contact.mean()) for each in sliding(*arguments)])
    return forces[1:], flagged[1:].mean()


def wipe(rig, newtons, cycles, is_new=False):
    """A trained model's largest force over what is allowed, the share flagged, and a trip's reason.

    Allowed is 1.25 times the force of the same model frozen, plus 3 N. The path may be one that `is_new`.
    """
    rig, forces = rig.softened(), []
    path = harmonics(rig.arm, rig.loop.rate_hz, rig.loop.seed + 100 * is_new)
    for is_frozen in (True, False):
        model, plant, step, _ = rig.trained(rig.task, 5)
        if is_frozen:
            model.freeze()
        found, flagged = slide(rig, plant, step, path, newtons, 2 if is_frozen else cycles)
        forces.append(found.max())
    return forces[1] / (1.25 * forces[0] + 3), flagged, model.reason


def dabs(rig, newtons, cycles):
    """A trained model's largest force over what is allowed, if it meets a surface for 1 s of each cycle."""
    rig, forces = rig.softened(), []
    heights, depth = pressed(rig.arm, rig.task, newtons)
    raised = np.interp(np.arange(len(heights)) / rig.loop.rate_hz, [1, 1.3, 2, 2.3], [-1, 1, 1, -1])
    for is_frozen in (True, False):
        model, plant, step, _ = rig.trained(rig.task, 5)
        if is_frozen:
            model.freeze()
        spring = *SURFACE, heights + depth * raised - 0.1 * (raised == -1), 1
        traces = [plant.run(rig.task, step, spring=spring) for _ in range(2 if is_frozen else cycles)]
        forces.append(max(trace.force[raised == 1].mean() for trace in traces))
    return forces[1] / (1.25 * forces[0] + 3)


def first_wipe(rig, newtons, cycles):
    """A fresh model's largest force after its first cycle over the feedback's alone, and a trip's reason."""
    rig = rig.softened()
    model, plant, step, _ = rig.trained(rig.task, 0)
    alone = slide(rig, rig.plant(), None, rig.task, newtons, 2)[0]
    return slide(rig, plant, step, rig.task, newtons, cycles)[0].max() / alone[0], model.reason


def first_peak(rig, newtons):
    """A fresh model's largest force of any quarter second, and that of the feedback alone."""
    rig = rig.softened()
    peaks, ticks = [], rig.loop.rate_hz // 4
    for plant, step in rig.trained(rig.task, 0)[1:3], (rig.plant(), None):
        force = np.concatenate([trace.force for trace in sliding(rig, plant, step, rig.task, newtons, 3)])
        peaks.append(np.convolve(force, np.ones(ticks) / ticks, "valid").max())
    return peaks


def lean(rig, share=1.0):
    """Someone leans on the moving tool for 10 s, with a share of the payload's weight.

    Returns the give in its last 4 s over that one cycle after it began, the overshoot over the give, and
    the status just before they let go.
    """
    rig = rig.softened()
    (model, plant, step, _), path = rig.trained(rig.task, 5), np.tile(rig.task, (4, 1))
    (heights, levers), times = lifts(rig.arm, path), np.arange(len(path)) / rig.loop.rate_hz
    force = -9.81 * share * rig.arm.payload_kg * np.interp(times, [0, 0.3, 10, 10.1], [0, 1, 1, 0])
    held, push = times < 10, levers * force[:, None]
    during, status = plant.run(path[held], step, push=push[held]), model.status()
    sunk = heights - np.r_[during.height, plant.run(path[~held], step, push=push[~held]).height]
    early, late = (sunk[abs(times - middle) < 0.75].mean() for middle in (1.25, 9.25))
    return late / early, -sunk[~held].min() / early, status


def shake(rig, path, speed, size=0.04):
    """A hand shakes a trained arm's tool up and down for 6 s, at `speed` in rad/s.

    Returns how far that has moved the model on its task, over PD's error there, and the share flagged.
    """
    model, plant, step, _ = rig.trained(rig.task, 4)
    path = np.tile(path, (2, 1))
    times, heights = np.arange(len(path)) / rig.loop.rate_hz, rig.arm.heights(path[:, : len(rig.arm.home)])
    grip, before = 800.0 * (abs(times - 3.5) < 3), model.predict(rig.task)
    heights += size * np.clip(times - 0.5, 0, 1) * np.sin(speed * times)
    trace = plant.run(path, step, spring=(grip, grip / 50, heights, 0))
    moved = 1000 * np.sqrt(np.mean(((model.predict(rig.task) - before) / rig.arm.kp) ** 2))
    return moved / rig.alone(rig.task), trace.contact[abs(times - 4) < 2.4].mean()


def carry(rig, share):
    """Someone takes a `share` of the torque that a trained, moving arm needs, for 12 s.

    Returns the status at the end, and the error in mrad once they have let go and the arm rests.
    """
    model, plant, step, _ = rig.trained(rig.task, 3)
    path = np.tile(rig.shuttle, (3, 1))
    shares = share * np.linspace(0, 8, len(path)).clip(max=1)
    plant.run(path, step, push=shares[:, None] * rig.arm.needed(path))
    return model.status(), plant.run(still(rig.arm.home, rig.loop.rate_hz, 2), step)[-1:].mrad


def early_push(rig, start_s):
    """Someone presses on a new model's tool with the payload's weight, for 5 s from `start_s`.

    Returns the output's RMS in the last 2 s of that over what the path needs, the share of them that was
    flagged, and the error over PD's from 1 to 4 s after they let go.
    """
    rig = rig.softened()
    (_, plant, step, _), path = rig.trained(rig.task, 0), np.tile(rig.task, (5, 1))
    times, home = np.arange(len(path)) / rig.loop.rate_hz - start_s, rig.arm.home
    weight = rig.arm.terms(home, load=rig.arm.payload_kg)[1] - rig.arm.terms(home)[1]
    trace = plant.run(path, step, push=np.outer(np.interp(times, [0, 0.2, 5, 5.1], [0, 1, 1, 0]), weight))
    late, after = abs(times - 4) < 1, abs(times - 7.5) < 1.5
    kept = np.linalg.norm(trace.output[late]) / np.linalg.norm(rig.arm.needed(path[late]))
    return kept, trace.contact[late].mean(), trace[after].mrad / rig.alone(rig.task)


def more_friction(rig, factor=1.5):
    """The error of moves four to six after friction has risen, over that of a run in which it has not."""
    rate_hz, errors = rig.loop.rate_hz, []
    before, after = np.split(moves(targets(rig.arm, 18, rig.loop.seed), rate_hz), [24 * rate_hz])
    for change in (factor, 1):
        _, plant, step, _ = rig.trained(before, 1)
        plant.joints["dry"] *= change
        plant.joints["viscous"] *= change
        errors.append(plant.run(after, step)[6 * rate_hz :].mrad)
    return errors[0] / errors[1]


def weightless(rig):
    """The rig of an arm that carries its own weight, so that its feedback alone presses lightly."""
    return replace(rig, arm=replace(rig.arm, compensated=True))

"""One tick of a torque-controlled arm, compiled: drives, joints, what touches it, sensors and feedback."""

import numpy as np

from support.oracles.chain_dynamics import compiled, dot, dynamics, invert, lever, move, tip_of

JOINT = np.dtype(
    [
        (name, "f8")
        for name in (
            *("limit", "rotor", "viscous", "dry", "kp", "kd", "ki", "nominal_mass"),
            *("stiffness", "spring_damping", "ripple", "motor_mass"),  # A stiffness of 0 is a rigid joint.
            *("motor", "motor_speed", "bristle", "friction", "drive", "sensed", "reading", "integral"),
            *("sent", "disturbance", "earlier_velocity"),
        )
    ]
)
LOOP = np.dtype(
    [
        *((name, "f8") for name in ("dt", "gravity", "load_gravity", "torque_lag_s", "velocity_lag_s")),
        *((name, "f8") for name in ("backlash", "resolution", "velocity_share", "observer_s")),
        *((name, "i8") for name in ("substeps", "late", "clock", "differenced", "cartesian")),
        ("tool", "f8", 3),
    ]
)
# Layers of a log, which has a row for each tick and a column for each joint.
FEEDBACK, VELOCITY, POSITION, OUTPUT, TRUE_POSITION, OUTSIDE, PUSH, POSITION_NOISE, VELOCITY_NOISE = range(9)
# Columns of a scene: the load in kg, a vertical spring at the tool, the gains' factor, the speed of the
# spring's rest height, and two results.
LOAD, SPRING, DAMPER, HEIGHT, ONE_SIDED, GAINS, RISE, FORCE, TOOL_HEIGHT = range(9)

MICROSTEPS = 8  # Of a flexible joint, in each step of the links.
CARTESIAN = (1500.0, 116.0, 100.0, 10.0)  # Stiffness and damping of the tool's place, then of its attitude.
NULL_SPACE = (10.0, 6.3)


@compiled
def sense(loop, joints, links, state, desired, log, gains):
    """Fill this tick's measurements and feedback."""
    n = len(joints)
    for j in range(n):
        joint = joints[j]
        q, v = (joint.motor, joint.motor_speed) if joint.stiffness else (state[0, j], state[1, j])
        log[TRUE_POSITION, j], q = q, q + log[POSITION_NOISE, j]
        q = np.round(q / loop.resolution) * loop.resolution if loop.resolution else q
        v = (q - joint.reading) / loop.dt if loop.differenced and loop.clock else v + log[VELOCITY_NOISE, j]
        joint.sensed += (v - joint.sensed) * loop.dt / (loop.velocity_lag_s + loop.dt)
        joint.reading = log[POSITION, j] = q
        log[VELOCITY, j] = joint.sensed
        state[2, j], state[3, j] = desired[j] - q, loop.velocity_share * desired[n + j] - joint.sensed
        joint.integral += joint.ki * state[2, j] * loop.dt
        log[FEEDBACK, j] = gains * (joint.kp * state[2, j] + joint.kd * state[3, j]) + joint.integral
    if loop.cartesian:
        move(links, state[0])
        stiffness, damping = impedance(links, loop.tool)
        for j in range(n):
            log[FEEDBACK, j] = gains * (stiffness[j] * state[2] + damping[j] * state[3]).sum()


@compiled
def impedance(links, tool):
    """After `move`: the joint-space stiffness and damping of a Cartesian impedance with a soft null space."""
    n, tip = len(links), tip_of(links, tool)
    jacobian, gram = np.empty((6, n)), np.zeros((6, 6))
    for j in range(n):
        jacobian[0, j], jacobian[1, j], jacobian[2, j] = lever(links[j], tip)
        for a in range(3):
            jacobian[3 + a, j] = links[j].direction[a]
    for a, b, j in np.ndindex(6, 6, n):
        gram[a, b] += jacobian[a, j] * jacobian[b, j] + 0.04 * (a == b and j == 0)
    invert(gram)
    stiffness, damping = np.empty((n, n)), np.empty((n, n))
    for i, j in np.ndindex(n, n):
        null, k, d = 1.0 * (i == j), 0.0, 0.0
        for a in range(6):
            k += jacobian[a, i] * jacobian[a, j] * CARTESIAN[2 * (a // 3)]
            d += jacobian[a, i] * jacobian[a, j] * CARTESIAN[2 * (a // 3) + 1]
            for b in range(6):
                null -= jacobian[a, i] * gram[a, b] * jacobian[b, j]
        stiffness[i, j], damping[i, j] = k + null * NULL_SPACE[0], d + null * NULL_SPACE[1]
    return stiffness, damping


@compiled
def _touch(loop, links, v, scene, log, since):
    tip, speed = tip_of(links, loop.tool), 0.0
    for j in range(len(links)):
        speed += lever(links[j], tip)[2] * v[j]
    height = scene[HEIGHT] + scene[RISE] * since
    force = scene[SPRING] * (height - tip[2]) + scene[DAMPER] * (scene[RISE] - speed)
    if scene[ONE_SIDED]:
        force = max(force, 0.0) if tip[2] < height else 0.0
    scene[FORCE], scene[TOOL_HEIGHT] = force, tip[2]
    for j in range(len(links)):
        log[OUTSIDE, j] = log[PUSH, j] + dot(lever(links[j], tip), (0.0, 0.0, force))


@compiled
def _rigid_step(joints, q, v, inverse, torque, h):
    """Semi-implicit Euler. Dry friction is an impulse within its bound, so that a joint can stick."""
    n = len(joints)
    for j in range(n):
        torque[j] += joints[j].drive - joints[j].viscous * v[j] + joints[j].friction
    for i, j in np.ndindex(n, n):
        v[i] += h * inverse[i, j] * torque[j]
    for _, j in np.ndindex(3, n):
        joint = joints[j]
        friction = min(max(joint.friction - v[j] / (h * inverse[j, j]), -joint.dry), joint.dry)
        for i in range(n):
            v[i] += h * inverse[i, j] * (friction - joint.friction)
        joint.friction = friction
    for j in range(n):
        q[j] += h * v[j]


@compiled
def _flexible_step(loop, joints, q, v, inverse, torque, h):
    """A motor turns behind a spring with backlash, against LuGre friction and ripple."""
    n = len(joints)
    for j in range(n):
        joint = joints[j]
        twist, w = joint.motor - q[j], joint.motor_speed
        twist = np.sign(twist) * max(abs(twist) - loop.backlash / 2, 0.0)
        spring = joint.stiffness * twist + (joint.spring_damping * (w - v[j]) if twist else 0.0)
        slow, bristles = np.exp(-((w / 0.02) ** 2)), joint.dry / 2e-4
        level = joint.dry * (1 + 0.5 * slow) + 0.03 * abs(joint.drive)
        before, joint.bristle = joint.bristle, (joint.bristle + h * w) / (1 + h * bristles * abs(w) / level)
        creep = 0.7 * np.sqrt(bristles * joint.motor_mass) * (joint.bristle - before) / h * slow
        drag = joint.viscous * w + bristles * joint.bristle + creep - joint.ripple * np.sin(200 * joint.motor)
        joint.motor_speed += h * (joint.drive - spring - drag) / joint.motor_mass
        joint.motor += h * joint.motor_speed
        for i in range(n):
            v[i] += h * inverse[i, j] * (torque[j] + spring)
    for j in range(n):
        q[j] += h * v[j]


@compiled
def act(loop, joints, links, state, queue, scene, log):
    """Apply this tick's feedback plus its output until the next tick."""
    n, h = len(joints), loop.dt / loop.substeps
    q, v, torque, inverse = state[0], state[1], state[2], state[4:]
    for substep in range(loop.substeps):
        move(links, q)
        dynamics(links, v, loop.gravity, loop.tool, scene[LOAD], loop.load_gravity, inverse, torque)
        _touch(loop, links, v, scene, log, substep * h)
        for j in range(n):
            joint = joints[j]
            joint.sent = min(max(log[FEEDBACK, j] + log[OUTPUT, j], -joint.limit), joint.limit)
            queue[loop.clock % len(queue), j] = joint.sent
            arriving = queue[(loop.clock - loop.late) % len(queue), j]
            joint.drive += (arriving - joint.drive) * h / (loop.torque_lag_s + h)
            inverse[j, j] += joint.rotor
            torque[j] = log[OUTSIDE, j] - torque[j]
        invert(inverse)
        if joints[0].stiffness:
            for _ in range(MICROSTEPS):
                _flexible_step(loop, joints, q, v, inverse, torque, h / MICROSTEPS)
        else:
            _rigid_step(joints, q, v, inverse, torque, h)
        loop.clock += 1


@compiled
def _observe(loop, joints, desired, log):
    """The rival: a disturbance observer on a constant, diagonal mass."""
    for j in range(len(joints)):
        joint = joints[j]
        unexplained = joint.sent - joint.nominal_mass * (log[VELOCITY, j] - joint.earlier_velocity) / loop.dt
        joint.disturbance += (1 - np.exp(-loop.dt / loop.observer_s)) * (unexplained - joint.disturbance)
        joint.earlier_velocity = log[VELOCITY, j]
        log[OUTPUT, j] = joint.nominal_mass * desired[2 * len(joints) + j] + joint.disturbance


@compiled
def run_ticks(loops, joints, links, state, queue, desired, scene, log, first, end):
    """Act on the ticks from `first` to before `end`, and sense the one after each, if there is one."""
    loop = loops[0]
    for k in range(first, end):
        if k >= 0:
            if loop.observer_s:
                _observe(loop, joints, desired[k], log[k])
            act(loop, joints, links, state, queue, scene[k], log[k])
        if k + 1 < len(log):
            sense(loop, joints, links, state, desired[k + 1], log[k + 1], scene[k + 1, GAINS])

"""Direct-drive axes with cogging, drawn at random."""

import math

import numpy as np

from arm_demo.axis import Axis


def random_axis(seed):
    """Even seeds are linear motors, and odd ones rotary tables."""
    random, rotary = np.random.default_rng([seed, 0]), bool(seed % 2)

    def spread(low, high):
        return float(low * (high / low) ** random.random())

    stroke, move_s = math.tau if rotary else spread(0.25, 1.0), spread(1.5, 3.0)
    mass = spread(0.005, 0.2) if rotary else spread(2, 30)
    dry = mass * stroke * spread(0.5, 2.0)
    rate_hz, delay_ticks = int(random.choice([500, 1000, 2000])), int(random.integers(0, 4))
    first, encoder_step = dry * spread(0.7, 3.0), stroke / spread(2**20, 2**23)
    shares = [1, spread(0.1, 0.5), spread(0.03, 0.2)][: random.integers(1, 4)]
    return Axis(
        rotary=rotary,
        stroke=stroke,
        mass=mass,
        told_mass=mass * spread(0.85, 1.15),
        dry=dry,
        presliding=stroke * spread(2e-6, 4e-5),
        viscous=dry / stroke * spread(0.5, 3.0),
        pitch=stroke / int(random.integers(12, 49)),
        harmonics=tuple((first * share, random.uniform(0, math.tau)) for share in shares),
        unevenness=random.uniform(0, 0.2),
        bandwidth=min(spread(40, 150), 0.25 * rate_hz / (delay_ticks + 0.5)),
        rate_hz=rate_hz,
        delay_ticks=delay_ticks,
        encoder_step=encoder_step,
        velocity_noise=0.4 * encoder_step * rate_hz,  # That of the encoder's differences.
        move_s=move_s,
        seed=seed,
    )

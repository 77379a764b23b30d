"""The kernels that condense some ticks into one row of a trace."""

import math

from cmac_service.kernels.jit import Ints, Matrix, Vector, kernel


@kernel
def find_extremes(ticks: Matrix, first: int, end: int, columns: Ints, lows: Vector, highs: Vector) -> None:
    """The lowest and highest of these columns, over the rows `first` to `end - 1` of a ring.

    NaN marks what a tick did not have. It is passed over, and is the result only where no tick had a value.
    """
    lows[:], highs[:] = math.nan, math.nan
    for number in range(first, end):
        tick = ticks[number % len(ticks)]
        for place in range(len(columns)):
            value = tick[columns[place]]
            if value < lows[place] or math.isnan(lows[place]):
                lows[place] = value
            if value > highs[place] or math.isnan(highs[place]):
                highs[place] = value


@kernel
def add_squared_errors(
    ticks: Matrix, first: int, end: int, error: int, output: int, spring: Matrix, squares: Matrix
) -> None:
    """Add each joint's e² to `squares[0]`, and to `squares[1]` its estimate for a loop without the output.

    Without the output u, the feedback would have to give it: e_off = e + d, where kd·d' + kp·d = u. This
    leaves out the joint's inertia, so it holds for motions well below the loop's bandwidth. `error` and
    `output` are first columns. `spring` has the rows 1/kp, dt/(dt + kd/kp), and d, which is carried on.
    """
    for number in range(first, end):
        tick = ticks[number % len(ticks)]
        for j in range(squares.shape[1]):
            spring[2, j] += spring[1, j] * (spring[0, j] * tick[output + j] - spring[2, j])
            squares[0, j] += tick[error + j] ** 2
            squares[1, j] += (tick[error + j] + spring[2, j]) ** 2


@kernel
def join_flags(ticks: Matrix, first: int, end: int, column: int) -> int:
    """The flags that any of the rows `first` to `end - 1` of a ring has in this column."""
    flags = 0
    for number in range(first, end):
        flags |= int(ticks[number % len(ticks), column])
    return flags

"""A sequence lock: one thread writes, and readers start again if it did so meanwhile.

The version is odd during a write. The fences keep the data's loads and stores between those of the version,
on processors that reorder them, such as ARM.
"""

from cmac_service.kernels.jit import Ints, inlined
from cmac_service.kernels.simd import acquire_fence, at, atomic_read, atomic_write, release_fence

PATIENCE = 100_000  # Looks at the version before a reader steps aside for a writer that lost its core.


@inlined
def begin_write(version: Ints) -> None:
    """Make the version odd, before any store that follows."""
    atomic_write(version, 0, at(version, 0) + 1)
    release_fence()


@inlined
def end_write(version: Ints) -> None:
    """Make the version even, after all stores that went before."""
    atomic_write(version, 0, at(version, 0) + 1)


@inlined
def begin_read(version: Ints) -> int:
    """The version, before any load that follows."""
    return int(atomic_read(version, 0))


@inlined
def is_unchanged(version: Ints, began: int) -> bool:
    """Whether all loads since `begin_read` saw the weights of one version."""
    acquire_fence()
    return bool(began % 2 == 0 and atomic_read(version, 0) == began)

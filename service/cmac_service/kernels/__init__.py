"""How kernels are declared, their vector registers, their thread pool, and the checks on what they load."""

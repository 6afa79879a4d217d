"""Joins one JAX world, and sums a number from each of its processes."""

import jax
from jax.experimental import multihost_utils


def main() -> None:
    jax.distributed.initialize()
    total = multihost_utils.process_allgather(jax.numpy.array(jax.process_index() + 1)).sum()
    print(f"process {jax.process_index()} of {jax.process_count()}: sum {total}")
    jax.distributed.shutdown()


if __name__ == "__main__":
    main()

"""CPU work as a fixed number of hash iterations.

Spinning until a deadline would get lighter under contention, and hide the very overload that is being measured.
Run as a module, this prints the machine's iterations a millisecond.
"""

import hashlib
import statistics
import time

_BLOCK_BYTES = 64
_ZEROS = memoryview(bytes(1 << 20))


def burn(iterations: int) -> None:
    """Hash `iterations` blocks, without the GIL, so that intake, probes and other workers carry on meanwhile.

    MD5 is one chain of dependent instructions, so it keeps its speed when the core's other hyperthread is busy.
    PBKDF2, by contrast, then takes up to twice as long, and the service time would follow the neighbours' load.
    """
    digest = hashlib.md5(usedforsecurity=False)
    for remaining in range(iterations * _BLOCK_BYTES, 0, -len(_ZEROS)):
        digest.update(_ZEROS[:remaining])


def measure_iterations_per_ms(bursts: int = 150, iterations: int = 40_000) -> float:
    """Timed by CPU time, in short bursts with pauses between, which is how requests run."""
    speeds = []
    for _ in range(bursts):
        began = time.thread_time()
        burn(iterations)
        speeds.append(iterations / ((time.thread_time() - began) * 1000))
        time.sleep(0.02)
    return statistics.median(speeds)


if __name__ == "__main__":
    print(round(measure_iterations_per_ms(), 1))

"""CPU work as a fixed number of hash iterations.

Spinning until a deadline would get lighter under contention, and hide the very overload that is being measured.
Run as a module, this prints the machine's iterations a millisecond.
"""

import hashlib
import statistics
import time


def burn(iterations: int) -> None:
    if iterations > 0:
        # OpenSSL runs this without the GIL, so intake, probes and other workers carry on meanwhile.
        hashlib.pbkdf2_hmac("sha256", b"capsim", b"echo", iterations)


def measure_iterations_per_ms(bursts: int = 150, iterations: int = 15_000) -> float:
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

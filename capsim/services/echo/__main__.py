"""Runs echo with the JSON settings in CAPSIM_CONFIG, on every address or on the one given as an argument."""

import json
import os
import resource
import signal
import sys
from contextlib import suppress

from capsim.services.echo.config import EchoConfig
from capsim.services.echo.server import Echo


def main(host: str = "") -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until it listens, there is nothing to drain
    config = EchoConfig(**json.loads(os.environ["CAPSIM_CONFIG"]))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each queued request holds a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, config.queue_limit + config.concurrency + 1024), hard))
    echo = Echo(config, host)
    signal.signal(signal.SIGTERM, lambda *_: echo.drain())
    echo.serve()


if __name__ == "__main__":
    main(*sys.argv[1:2])

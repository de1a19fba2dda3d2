"""What capsim says while it works. The CLI prints it on stderr; a program finds it under the logger `capsim`.

The notes and warnings on a result are values, which records keep. They are said here too, before a long run begins.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

_logger = logging.getLogger("capsim")


@dataclass
class Log:
    """The CLI listens directly, since a user's policy that sets up logging would switch a logger off."""

    say: Callable[[str], None] | None = None
    warn: Callable[[str], None] | None = None

    def info(self, message: str) -> None:
        (self.say or _logger.info)(message)

    def alert(self, message: str) -> None:
        """About a user's cluster. Python shows it even where logging is not set up."""
        (self.say or _logger.warning)(message)

    def warning(self, message: str) -> None:
        """Only the CLI shows it. The API raises each as a `CapsimWarning`."""
        if self.warn:
            self.warn(message)


log = Log()

"""What capsim says while it works. The CLI prints it on stderr; a program finds it under the logger `capsim`.

Nothing that qualifies a result is only said here: notes and warnings are values, which records keep.
"""

import logging

log = logging.getLogger("capsim")

warning_log = logging.getLogger("capsim.warnings")
"""Only the CLI listens, to show a warning before a long run. The API raises each as a `CapsimWarning`."""
warning_log.addHandler(logging.NullHandler())
warning_log.propagate = False

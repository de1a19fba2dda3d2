"""One small module a command: flags in, a library call, Rich out.

Commands import the library inside their function, so that `capsim --help` loads no numerical package.
"""

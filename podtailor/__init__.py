"""The command line, which wires the other packages together. Internal: no Python API is offered."""

__version__ = "0.3.0"

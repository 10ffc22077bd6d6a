"""How a classifier reads a graph. It is settled once, so that no request is guessed at."""

from graphcert._graphs.schema.conversion import converted
from graphcert._graphs.schema.schema import Schema

__all__ = ["Schema", "converted"]

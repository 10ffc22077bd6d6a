"""The built-in models by name. Only the one that is asked for is imported, as some need torch."""

import pkgutil
from functools import cache
from typing import TYPE_CHECKING

from graphcert._registry import Registry

if TYPE_CHECKING:
    from graphcert.models._builtin import BuiltIn

# Each class's "module:name". `graphcert.models` adds those that it exports.
BUILT_INS: Registry[str] = Registry()
_resolved = cache(pkgutil.resolve_name)


def built_in(name: str) -> "type[BuiltIn]":
    kind: type[BuiltIn] = _resolved(BUILT_INS[name])
    return kind

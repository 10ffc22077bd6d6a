"""The built-in models by name. Only the one that is asked for is imported, as some need torch."""

import pkgutil
from collections import ChainMap
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from graphcert._registry import Registry

if TYPE_CHECKING:
    from graphcert.models._builtin import BuiltIn

# Each class's "module:name". `graphcert.models` adds those that it exports.
BUILT_INS: Registry[str] = Registry()
# With those that only `defend` makes, which a file can hold all the same.
SAVED: Mapping[str, str] = ChainMap(
    {"ByTarget": "graphcert.models._by_target:ByTarget"}, cast(Any, BUILT_INS)
)
_resolved = cache(pkgutil.resolve_name)


def built_in(name: str) -> "type[BuiltIn]":
    kind: type[BuiltIn] = _resolved(SAVED[name])
    return kind

"""Names for the types that the whole package shares."""

import os
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A class or node label as the data spells it: any hashable value.
Label: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]

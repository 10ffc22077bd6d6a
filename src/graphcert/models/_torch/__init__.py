"""All that needs PyTorch: the adapter for users' modules, and the built-in networks."""

from graphcert._errors import import_extra

import_extra("torch", "torch")

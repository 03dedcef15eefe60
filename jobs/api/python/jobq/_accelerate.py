"""Has every accelerate script form a group on CPUs.

Accelerator() heeds ACCELERATE_USE_CPU. PartialState() does not, and if the script makes one first,
each rank trains alone.
"""

from __future__ import annotations

import functools
import os
from types import ModuleType
from typing import Any


def adapt(module: ModuleType) -> None:
    plain = module.PartialState.__init__

    @functools.wraps(plain)
    def initialise(state: object, cpu: bool = False, **options: Any) -> None:
        plain(state, cpu or os.environ.get("ACCELERATE_USE_CPU") == "true", **options)

    module.PartialState.__init__ = initialise

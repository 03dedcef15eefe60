"""Folders that outlive the tasks which use them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from jobq_client.errors import Error


@dataclass(frozen=True)
class Volume:
    """A folder that every task with `volumes=[volume]` sees, on any host. First use makes it."""

    name: str

    @property
    def path(self) -> Path:
        """Where this task has it."""
        folder = os.environ.get(
            "JQ_VOLUME_" + re.sub(rb"\W", b"_", self.name.encode()).decode().upper()
        )
        if not folder:
            raise Error(
                f"the volume {self.name!r} has a path only inside a task that lists it in"
                " 'volumes'; call the function with .remote() or .submit()"
            )
        return Path(folder)

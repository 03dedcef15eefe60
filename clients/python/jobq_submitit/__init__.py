"""jobq as a cluster of submitit: `submitit.AutoExecutor(folder, cluster="jobq")`."""

from .environment import JobqJobEnvironment
from .executor import JobqExecutor
from .job import JobqJob

__all__ = ["JobqExecutor", "JobqJob", "JobqJobEnvironment"]

"""What the client raises."""


class Error(Exception):
    """The queue refused a request, or could not be reached."""


class TaskFailedError(Error):
    """A task has no value, and no exception of its own that could be raised here."""


class UnsafeValueError(Error):
    """A value came from a rented machine, and loading it would have run code."""


class RemoteTraceback(Exception):  # noqa: N818 - It is only ever the cause of another.
    """Shows where a task's exception was raised."""

"""What can go wrong with stored runs."""


class ArchiveError(ValueError):
    """A stored run is missing, damaged or foreign, or does not hold what was asked for."""


class WriteError(OSError):
    """A file could not be written. Whatever was there before is intact."""

"""The errors that users are meant to read."""


class SeqstreamError(Exception):
    """A failure whose message names the cause and the way out. Commands exit with status 1."""


class InputError(SeqstreamError, ValueError):
    """Bad usage, settings or input. Commands exit with status 2."""


class StateError(SeqstreamError, ValueError):
    """Stored state that does not hold together."""

"""The ways a command can fail that are not bugs. Each carries its exit status."""


class RailbedError(Exception):
    """A failure with a message fit to show the user as it is."""

    exit_status = 1


class JobError(RailbedError):
    """The job started and could not finish."""


class StuckError(JobError):
    """Data that the job needs has stopped arriving."""


class InputError(RailbedError):
    """The scenario or the arguments are wrong. Nothing was started."""

    exit_status = 2


class HostError(RailbedError):
    """This machine cannot run the emulation."""

    exit_status = 3

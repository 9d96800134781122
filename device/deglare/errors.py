"""Failures that a user can mend. Each message names the cause and, where there is one, the cure."""


class DeglareError(Exception):
    """Shown as one line, without a traceback; the process ends with `exit_code`."""

    exit_code = 1


class InputError(DeglareError):
    """An image, capture folder, data set or argument cannot be used."""

    exit_code = 3


class ConfigError(DeglareError):
    """The configuration, a recipe or a calibration file is wrong."""

    exit_code = 4


class ModelError(DeglareError):
    """A checkpoint or bundle is damaged, or a back end cannot run it."""

    exit_code = 5


class CameraError(DeglareError):
    """The camera or its lights cannot do what was asked."""

    exit_code = 6


class BrokerError(DeglareError):
    """The MQTT broker cannot be reached, or refuses us."""

    exit_code = 7


class MissingDependencyError(DeglareError):
    """An optional package or program is not installed."""

    exit_code = 8

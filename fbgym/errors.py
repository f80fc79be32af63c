"""The errors that a user can mend. The command prints these without a traceback."""


class FbgymError(Exception):
    """Base of every error whose message names the cause and the way out."""


class SettingError(FbgymError, ValueError):
    """A name, parameter or argument that cannot be used."""


class DataError(FbgymError, ValueError):
    """A data set that is damaged or cannot be understood."""


class DataNotFoundError(DataError, FileNotFoundError):
    """A data set that is not on this machine and cannot be fetched."""

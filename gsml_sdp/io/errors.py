"""The one error of the file layer."""


class FileError(ValueError):
    """A file cannot be read or written as asked. The message is one line that names the cause."""

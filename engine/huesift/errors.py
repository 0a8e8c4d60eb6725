"""The exceptions that huesift raises. Each message gives the value at fault and the remedy."""


class HuesiftError(Exception):
    """Root of every error that huesift raises on purpose."""


class InputError(HuesiftError, ValueError):
    """An argument, a source or a text file cannot be used as given."""


class ImageError(InputError):
    """An image cannot be read."""


class DecoderError(ImageError):
    """An image cannot be read through a failure of huesift or of a library. The file may be intact."""


class StoreError(HuesiftError):
    """An index is missing, damaged, locked, too new, or cannot be written."""


class UnverifiedError(StoreError):
    """An image was not added, because the indexed image under `key` may be a copy of it and cannot be checked."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key

"""How large a file may be. Each limit is checked before the memory is spent."""

import os

from gsml_sdp.io.errors import FileError

MAX_BYTES = 512 * 2**20
MAX_CELLS = 60_000_000
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2_000_000
_FEW_CELLS = 2_000_000


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise FileError(f"it is over the size limit of {MAX_BYTES // 2**20} MiB, unpacked")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            check_bytes(os.fstat(file.fileno()).st_size)
            return file.read(MAX_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise FileError(f"cannot open it: {error.strerror}") from error


def stays_sparse(n_rows: int, n_columns: int) -> bool:
    """Whether a sparse file is worth keeping so. Its limit is then on bytes, not on cells."""
    return n_rows * n_columns > _FEW_CELLS or n_columns > MAX_COLUMNS


def check_shape(n_rows: int, n_columns: int, most_columns: int = MAX_COLUMNS) -> None:
    if n_columns > most_columns:
        raise FileError(f"{n_columns:,} columns are over the size limit of {most_columns:,}")
    if n_rows * n_columns > MAX_CELLS:
        raise FileError(
            f"{n_rows:,} rows of {n_columns:,} columns are over the size limit of "
            f"{MAX_CELLS:,} cells"
        )

"""Reading users' data files, and writing results safely."""

from gsml_sdp.io.errors import FileError
from gsml_sdp.io.table import Table
from gsml_sdp.io.writing import atomic_path, write_csv, write_text

__all__ = ["FileError", "Table", "atomic_path", "write_csv", "write_text"]

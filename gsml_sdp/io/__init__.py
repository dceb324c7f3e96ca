"""Reading users' data files, and writing results safely.

Only NumPy is loaded on import; the library for a format is loaded when a file needs it.
"""

from gsml_sdp.io.coding import Coding
from gsml_sdp.io.errors import FileError
from gsml_sdp.io.features import Features, read_features
from gsml_sdp.io.reading import read_table
from gsml_sdp.io.table import Table
from gsml_sdp.io.tuples import Tuples, read_pairs, read_triplets

__all__ = [
    "Coding",
    "Features",
    "FileError",
    "Table",
    "Tuples",
    "read_features",
    "read_pairs",
    "read_table",
    "read_triplets",
]

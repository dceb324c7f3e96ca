"""The outside of a model file: its format's name, its version and a checksum."""

import hashlib
import json
import os
from typing import Any

from gsml_sdp.io import FileError
from gsml_sdp.io.limits import MAX_BYTES, read_bytes

FORMAT = "gsml-sdp model"
VERSION = 2


def seal(contents: dict[str, Any]) -> str:
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(contents)}
    text = json.dumps(document | {"model": contents}, allow_nan=False) + "\n"
    if len(text) > MAX_BYTES:
        raise FileError(f"the model is over the size limit of {MAX_BYTES // 2**20} MiB")
    return text


def unseal(path: str | os.PathLike[str]) -> dict[str, Any]:
    raw = read_bytes(path)
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in raw[:100]:
            raise FileError("the model file is damaged or cut short") from error
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FileError("this is not a gsml-sdp model file, or it is damaged")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise FileError(
            f"the model file has format version {version}, newer than the version {VERSION} that "
            "this gsml-sdp reads; upgrade gsml-sdp"
        )
    intact = document.get("sha256") == _checksum(document.get("model"))
    if not intact or version not in range(1, VERSION + 1):
        raise FileError("the model file is damaged: its version or its checksum is wrong")
    return document.get("model", {})


def _checksum(contents: Any) -> str:
    """Of the values and not their layout, so that a change of line endings does no harm."""
    canonical = json.dumps(contents, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()

"""TU data sets by name, downloaded once."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError

_TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_TIMEOUT = 30


def is_name(source: object) -> bool:
    """A suffix or a separator makes a path, and a mistyped path must not start a download."""
    return isinstance(source, str) and bool(re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", source, re.A))


def fetch(name: str) -> Path:
    import pooch

    folder = Path(os.environ.get("GRAPHCERT_CACHE") or pooch.os_cache("graphcert")).expanduser()
    cached = folder / f"{name}.zip"
    url = f"{(os.environ.get('GRAPHCERT_TU_URL') or _TU_URL).rstrip('/')}/{name}.zip"

    def download(url: str, partial: str, _: Any) -> None:
        """pooch moves the file into the cache only if this returns."""
        pooch.HTTPDownloader(timeout=_TIMEOUT, chunk_size=1 << 16)(url, partial, None)
        if not zipfile.is_zipfile(partial):
            raise ValueError("what arrived is not a whole zip file")

    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return Path(pooch.retrieve(url, None, cached.name, folder, downloader=download))
    except (OSError, ValueError) as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise GraphCertError(
                f"There is no file or folder {name}, and no TU data set of that name at {url}. "
                "Check the spelling and the case, as in MUTAG or IMDB-BINARY."
            ) from None
        offline = hasattr(error, "response") and error.response is None
        cause = "the connection failed; are you offline?" if offline else f"{error}."
        raise GraphCertError(
            f"There is no file or folder {name}, and downloading {url} did not work: {cause} "
            f"Try again, or get that file another way and put it at {cached}."
        ) from error
    finally:
        logger.disabled = was_disabled

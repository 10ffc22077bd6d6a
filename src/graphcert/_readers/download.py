"""TU data sets by name, downloaded once into a cache that many users and processes may share.

A name such as `MUTAG` is downloaded once from the TUDataset collection. That happens if the name
has no suffix and no separator, and is no file or folder.

- `GRAPHCERT_CACHE` sets the cache folder, by default `graphcert` in your user's cache. Users and
  processes may share a cache.
- `GRAPHCERT_TU_URL` sets a mirror that serves `NAME.zip`.
- To work offline, put `NAME.zip` in the cache folder.

A cut transfer or a busy server gets four tries. A damaged file in the cache is downloaded again.
"""

import io
import lzma
import os
import re
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from graphcert._errors import GraphCertError, warn
from graphcert._files import write_atomically, writing
from graphcert._readers.limits import check_limit

_TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_TIMEOUT = 30
# In seconds, before each try.
_PAUSES = (0, 1, 2, 4)
_BUSY = (408, 429, 500, 502, 503, 504)
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, OSError)


class _DownloadError(Exception):
    """Its cause and its remedy."""


class _PassingError(_DownloadError):
    """Another try may work."""


def is_name(source: object) -> bool:
    """A suffix or a separator makes a path, and a mistyped path must not start a download."""
    return isinstance(source, str) and bool(re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", source, re.A))


def fetch(name: str) -> Path:
    """It needs no lock: whoever downloads puts a whole file in place, in one step."""
    from platformdirs import user_cache_dir

    folder = Path(os.environ.get("GRAPHCERT_CACHE") or user_cache_dir("graphcert")).expanduser()
    cached = folder / f"{name}.zip"
    url = f"{(os.environ.get('GRAPHCERT_TU_URL') or _TU_URL).rstrip('/')}/{name}.zip"
    if is_whole := _holds_zip(cached):
        return cached
    if is_whole is False:
        warn(f"{cached} is damaged. Downloading it again.")
    try:
        _store(_download(url, name), cached)
    except (_DownloadError, GraphCertError) as error:
        if is_whole := _holds_zip(cached):  # Another process had more luck.
            return cached
        if is_whole is False:
            with suppress(OSError):
                cached.unlink()
        if isinstance(error, GraphCertError):
            raise
        raise GraphCertError(
            f"There is no file or folder {name}, and downloading {url} did not work: {error}, "
            f"or get that file another way and put it at {cached}."
        ) from error
    return cached


def _holds_zip(path: Path) -> bool | None:
    """None if it is missing or cannot be read, which is no reason to delete it."""
    try:
        return _is_whole(path.read_bytes(), path)
    except OSError:
        return None


def _is_whole(content: bytes, where: object) -> bool:
    """By the checksums, since a zip file that is damaged in the middle still opens."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_limit("unpacked bytes", sum(each.file_size for each in archive.filelist), where)
            return archive.testzip() is None
    except (*_DAMAGE, RuntimeError):  # The last is for a password or an unknown compression.
        return False


def _store(content: bytes, path: Path) -> None:
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except GraphCertError as error:
        raise GraphCertError(f"{error} GRAPHCERT_CACHE names another folder.") from error


def _download(url: str, name: str) -> bytes:
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            content = _get(url, name)
        except _PassingError as error:
            cause = str(error)
            continue
        if _is_whole(content, url):
            return content
        if not b"PK".startswith(content[:2]):
            raise _DownloadError(
                "what arrived is no zip file. Check whether the network wants you to log in"
            )
        cause = "the zip file arrived cut or damaged"
    raise _DownloadError(f"{cause}, in the last of {len(_PAUSES)} tries. Try again later")


def _get(url: str, name: str) -> bytes:
    import requests

    content, has_answered = io.BytesIO(), False
    try:
        with requests.get(url, timeout=_TIMEOUT, stream=True) as response:
            has_answered, status = True, response.status_code
            if status in (404, 410):
                raise GraphCertError(
                    f"There is no file or folder {name}, and no TU data set of that name at "
                    f"{url}. Check the spelling and the case, as in MUTAG or IMDB-BINARY."
                )
            if status in _BUSY:
                raise _PassingError(f"the server answered with error {status}")
            if not response.ok:
                raise _DownloadError(
                    f"the server refused, with error {status}. Name a mirror in GRAPHCERT_TU_URL"
                )
            for chunk in response.iter_content(1 << 16):
                content.write(chunk)
                check_limit("unpacked bytes", content.tell(), url)
    except requests.RequestException as error:
        raise _explained(error, has_answered) from error
    return content.getvalue()


def _explained(error: OSError, has_answered: bool) -> _DownloadError:
    from requests import exceptions

    # requests has one class both for a server that hangs up and for one that is never reached.
    if has_answered or "Connection aborted" in str(error):
        return _PassingError("the transfer was cut")
    match error:
        case exceptions.ReadTimeout():
            return _PassingError(f"the server was silent for {_TIMEOUT} seconds")
        case exceptions.ProxyError():
            return _DownloadError("the proxy did not connect. Check HTTPS_PROXY and HTTP_PROXY")
        case exceptions.SSLError():
            return _DownloadError(
                "no secure connection was made. Name your network's certificates in "
                "REQUESTS_CA_BUNDLE"
            )
        case exceptions.ConnectionError():
            return _DownloadError("the server cannot be reached. If you are offline, connect")
    return _DownloadError(f"{str(error).rstrip('.?')}. Check GRAPHCERT_TU_URL")

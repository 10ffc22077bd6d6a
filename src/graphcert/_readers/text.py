"""Bytes to text, however an editor or a spreadsheet saved them.

Any file may be compressed with gzip, bzip2 or xz. Text may be UTF-8, Windows-1252, or UTF-16 with a
byte-order mark, with any line ends. XML may declare another encoding. For the rest, such as
`utf-16-le` without a mark, give `encoding`. Only a byte-order mark overrules that option.
"""

import codecs
import logging
import unicodedata

from graphcert._readers.limits import check_limit
from graphcert._wording import option, refusal

_REMEDY = f"Save it as UTF-8, or give {option('encoding')}."

# It logs that it has replaced characters. Such text is refused here, so that would mislead.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def decode(
    content: bytes, where: object, encoding: str | None = None, remedy: str = _REMEDY
) -> tuple[str, bool]:
    """The text with \\n for line ends, and whether Windows-1252 had to be assumed."""
    try:
        text, assumed = _decoded(content, encoding)
    except (ValueError, LookupError) as error:
        raise refusal(where, None, f"this is not readable text ({error}). {remedy}") from None
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = "this is binary data, or UTF-16-LE or UTF-16-BE without a byte-order mark"
        raise refusal(where, line, f"{cause}. {remedy}")
    check_limit("lines", text.count("\n"), where)
    return text if text.isascii() else unicodedata.normalize("NFC", text), assumed


def _decoded(content: bytes, encoding: str | None) -> tuple[str, bool]:
    from bs4.dammit import EncodingDetector, UnicodeDammit

    if content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", False
    # XML may declare its encoding, but a declared UTF is often left from an earlier save.
    declared = EncodingDetector.find_declared_encoding(content) or "utf"
    second = "Windows-1252" if declared.startswith("utf") else declared
    wanted = [codecs.lookup(encoding).name] if encoding else ["UTF-8", second]
    found = UnicodeDammit(content, user_encodings=wanted)
    if mark := found.detector.sniffed_encoding:
        wanted = [mark]
    # Past these it asks whichever detector is installed, and then replaces what does not fit.
    text = found.unicode_markup or ""
    fits = found.original_encoding in map(found.find_codec, wanted)
    if not fits or (text and found.contains_replacement_characters):
        raise ValueError(f"it is not {' or '.join(wanted)}")
    return text, wanted[-1] == "Windows-1252" and found.original_encoding != "utf-8"

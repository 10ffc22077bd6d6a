"""Bytes to text, however an editor or a spreadsheet saved them."""

import codecs
import re
import unicodedata

from charset_normalizer import from_bytes

from graphcert._readers.limits import check_limit
from graphcert._wording import option, refusal

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding=["'](?!(?i:utf))([\w-]+)""")
_USUAL = ["UTF-8", "Windows-1252"]
_REMEDY = f"Save it as UTF-8, or give {option('encoding')}."


def decode(
    content: bytes, where: object, encoding: str | None = None, remedy: str = _REMEDY
) -> tuple[str, bool]:
    """The text with \\n for line ends, and whether Windows-1252 had to be assumed."""
    try:
        if encoding and not content.startswith(_MARKS):
            text, assumed = content.decode(encoding), False
        else:
            text, assumed = _detected(content)
    except (ValueError, LookupError) as error:
        raise refusal(where, None, f"this is not readable text ({error}). {remedy}") from None
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise refusal(where, line, "this is binary data, not text. Export it as text.")
    check_limit("lines", text.count("\n"), where)
    return text if text.isascii() else unicodedata.normalize("NFC", text), assumed


def _detected(content: bytes) -> tuple[str, bool]:
    allowed = _allowed(content[:400])
    # Ids and numbers are not prose, and scored as prose sound UTF-8 can lose to Windows-1252.
    # With no sample to score, UTF-8 wins whenever it fits.
    match = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=allowed, preemptive_behaviour=False
    ).best()
    if match is None:
        raise ValueError(f"it is not {' or '.join(allowed)}")
    return str(match), allowed is _USUAL and match.encoding == "cp1252"


def _allowed(head: bytes) -> list[str]:
    """The encodings that the start of a file leaves open."""
    if head.startswith(_MARKS):
        return ["UTF-8", "UTF-16", "UTF-32"]
    # Nearly any bytes are sound UTF-16 in both byte orders, so only its zeros can tell.
    if head.count(0) > len(head) // 4:
        return ["UTF-16-LE" if head[1::2].count(0) > head[::2].count(0) else "UTF-16-BE"]
    declared = _DECLARED.match(head)
    return ["UTF-8", declared[1].decode()] if declared else _USUAL

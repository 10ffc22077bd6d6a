"""Bytes to text, however an editor or a spreadsheet saved them."""

import codecs
import re
import unicodedata

from graphcert._readers.limits import check_limit
from graphcert._wording import option, refusal

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_REMEDY = f"Save it as UTF-8, or give {option('encoding')}."
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding=["']([\w-]+)""")


def decode(
    content: bytes, where: object, encoding: str | None = None, remedy: str = _REMEDY
) -> tuple[str, bool]:
    """The text with \\n for line ends, and whether Windows-1252 had to be assumed."""
    head = content[:400]
    known = next((name for mark, name in _MARKS if head.startswith(mark)), encoding)
    if known is None and head.count(0) > len(head) // 4:
        known = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    declared = _DECLARED.match(head)
    fallback = declared[1].decode() if declared else "cp1252"
    assumed = False
    try:
        try:
            text = content.decode(known or "utf-8")
        except UnicodeDecodeError:
            if known:
                raise
            assumed = not declared or fallback.lower().startswith("utf")
            text = content.decode("cp1252" if assumed else fallback)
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

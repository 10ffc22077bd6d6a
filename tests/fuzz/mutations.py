"""Strategies that damage a valid input a little, so that a parser gets far before it meets that."""

import copy
import datetime
import json
import math
import random
import re
import tomllib

import tomli_w
from hypothesis import strategies as st

_NUMBERS = [
    *(
        0,
        1,
        -1,
        2,
        3,
        7,
        64,
        255,
        1000,
        10**5,
        10**6,
        10**7,
        10**9,
        2**31,
        2**32,
        10**12,
        2**53 + 1,
    ),
    *(2**62 - 1, 2**63, -(2**63) - 1, 2**64, 10**30, 10**400),
    *(0.0, -0.0, 0.5, 1.0, -1.5, 1 - 2**-53, 5e-324, 1e-300, 1e308, math.inf, -math.inf, math.nan),
]
_TEXTS = ["", " ", "a", "0", "inf", "nan", "any", "a.b", "../a", "\0", "\n", "é", "\ud800", "[/b]"]
# Neither json nor tomli_w could write these, so they go in once the rest is text.
_SPELT = {
    "<nested>": "[" * 200 + "]" * 200,
    "<nested deeply>": "[" * 5000 + "]" * 5000,
    "<digits>": "9" * 5000,
    "<hex digits>": "0x" + "f" * 5000,
}
_OTHERS = [None, True, False, [], {}, [[]], [None], [0], [0, 0], [[0, 1]], ["a"], {"a": 1}, *_SPELT]
VALUES = [*_NUMBERS, *_TEXTS, *_OTHERS]

TOKENS = [
    *(str(number).encode() for number in _NUMBERS),
    *(text.encode(errors="surrogatepass") for text in _TEXTS),
    *(text.encode() for text in _SPELT.values()),
    *(b"1e999", b"0x10", b"1_0", b"+1", b"007", b"1.", b"NaN", b"Infinity", b"null", b"None"),
    *(b"true", b"[]", b"{}", b'""', "²".encode(), "٣".encode(), b"\xef\xbb\xbf", b"\xff\xfe"),
    *(bytes([sign]) for sign in b"\"'\\,;:=#%&<>()[]{}-.\t\r"),
    b"a" * 5000,
]
_WORD = re.compile(rb"-?[\w.+]+")
_TOKEN = re.compile(rb'"[^"\n]*"|-?[\w.+]+|\s+|.', re.DOTALL)
_EDITS = [1, 1, 1, 1, 1, 2, 2, 3]
# One for each input. Hypothesis's own choices favour the first items, and repeat each other.
_RANDOM = st.shared(st.binary(min_size=8, max_size=8).map(random.Random))


def position(draw, count):
    return draw(_RANDOM).randrange(count)


def one_of(draw, items):
    return items[position(draw, len(items))]


@st.composite
def mutated_bytes(draw, valid, tokens=()):
    """Edits of bytes, lines and tokens. `tokens` are bytes that mean something in the format."""
    content, telling = valid, [*TOKENS, *tokens]
    for _ in range(one_of(draw, _EDITS)):
        edit = one_of(draw, [_edit_word, _edit_word, _edit_token, _edit_line, _edit_byte])
        content = edit(draw, content, telling) if content else one_of(draw, telling)
    return content


def mutated_text(valid, tokens=()):
    """As a command line gives it: bytes that are no UTF-8 become surrogates, and none is NUL."""
    mutated = mutated_bytes(valid.encode(), tokens)
    return mutated.map(lambda text: text.replace(b"\0", b"").decode(errors="surrogateescape"))


def _edit_byte(draw, content, telling):
    at = position(draw, len(content))
    before, after, span = content[:at], content[at:], one_of(draw, [1, 2, 4, 8])
    return one_of(
        draw,
        [
            before,
            before + after[span:],
            before + bytes([after[0] ^ 1 << position(draw, 8)]) + after[1:],
            before + one_of(draw, [b"\0", b"\x7f", b"\x80", b"\xff"]) * span + after[span:],
            before + one_of(draw, telling) + after,
        ],
    )


def _edit_word(draw, content, telling):
    """Leaves the punctuation, and so most of the syntax."""
    if not (words := list(_WORD.finditer(content))):
        return content
    word = one_of(draw, words)
    new = one_of(draw, telling) if position(draw, 4) else one_of(draw, words)[0]
    return content[: word.start()] + new + content[word.end() :]


def _edit_token(draw, content, telling):
    return b"".join(_rearranged(draw, _TOKEN.findall(content), one_of(draw, telling)))


def _edit_line(draw, content, telling):
    lines = content.splitlines(keepends=True)
    return b"".join(_rearranged(draw, lines, one_of(draw, telling) + b"\n"))


def _rearranged(draw, items, new):
    at, other = position(draw, len(items)), one_of(draw, items)
    before, item, after = items[:at], items[at], items[at + 1 :]
    return one_of(
        draw,
        [
            before,
            [item, *after],
            [*before, *after],
            [*before, item, item, *after],
            [*before, *after, item],
            [*before, other, *after],
            [*before, new, *after],
            [*before, new, item, *after],
        ],
    )


@st.composite
def mutated_value(draw, valid, values=()):
    """Edits within nested dicts and lists. `values` are those that mean something in the format."""
    root, telling = [copy.deepcopy(valid)], [*VALUES, *values]
    for _ in range(one_of(draw, _EDITS)):
        # By the keys that lead there, or a long list would take most edits.
        places = {}
        for path, holder, key in _places(root):
            places.setdefault(path, []).append((holder, key))
        kinds = list(places.values())
        holder, key = one_of(draw, one_of(draw, kinds))
        if isinstance(holder, dict) and not position(draw, 8):
            moved = holder.pop(key)
            if position(draw, 2):
                holder[one_of(draw, [text for text in telling if isinstance(text, str)])] = moved
        else:
            other, its_key = one_of(draw, one_of(draw, kinds))
            holder[key] = copy.deepcopy(_in_place_of(draw, holder[key], other[its_key], telling))
    return root[0]


def _places(holder, path=()):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        own = (*path, key if isinstance(holder, dict) else None)
        yield own, holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key], own)


def _in_place_of(draw, old, other, telling):
    """Mostly of the same type, as that gets past the first check."""
    new = one_of(draw, telling)
    if not position(draw, 3):
        return one_of(draw, [new, new, new, other, [old]])
    if isinstance(old, bool):
        return not old
    if isinstance(old, list) and old:
        return _rearranged(draw, old, new)
    if isinstance(old, dict):
        return {**old, one_of(draw, [text for text in telling if isinstance(text, str)]): new}
    alike = [value for value in telling if type(value) is type(old)]
    if isinstance(old, int | float) and not position(draw, 3):
        alike = [old + 1, old - 1, old * 2, -old]
    return new if old is None else one_of(draw, alike or telling)


def json_bytes(value):
    return _spelt_out(json.dumps(value))


def toml_bytes(value):
    table = _without_none(value)
    return _spelt_out(tomli_w.dumps(table if isinstance(table, dict) else {"a": table}))


def _without_none(value):
    """TOML has no null. It has dates, which few readers expect."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_none(item) for item in value]
    return datetime.date(2000, 1, 1) if value is None else value


def _spelt_out(text):
    for name, spelling in _SPELT.items():
        text = text.replace(f'"{name}"', spelling)
    return text.encode(errors="surrogatepass")


def mutated_json(valid, values=()):
    """Bytes, of which most are still JSON."""
    return _mostly(mutated_value(json.loads(valid), values).map(json_bytes), mutated_bytes(valid))


def mutated_json_lines(valid, values=()):
    def joined(lines):
        listed = lines if isinstance(lines, list) else [lines]
        return b"".join(json_bytes(line) + b"\n" for line in listed)

    lines = [json.loads(line) for line in valid.splitlines()]
    return _mostly(mutated_value(lines, values).map(joined), mutated_bytes(valid))


def mutated_toml(valid, values=()):
    document = tomllib.loads(valid.decode())
    return _mostly(mutated_value(document, values).map(toml_bytes), mutated_bytes(valid))


@st.composite
def _mostly(draw, usual, rare):
    return draw(usual if position(draw, 6) else rare)

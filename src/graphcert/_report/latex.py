"""Users' text for LaTeX: it stays text, and pdflatex sets it without a package where it can."""

# ruff: noqa: RUF001 (telling lookalikes apart is the point here)

import re
import unicodedata

_SPECIAL = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # The rule or line break before a row would take these as its own arguments.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    # Some languages make this a command.
    '"': r"\texttt{\char34}",
}
_MATHS = r"""
    α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota
    κ\kappa λ\lambda μ\mu ν\nu ξ\xi οo π\pi ϖ\varpi ρ\rho ϱ\varrho σ\sigma ς\varsigma τ\tau
    υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi ω\omega
    Γ\Gamma Δ\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Υ\Upsilon Φ\Phi Ψ\Psi Ω\Omega
    −- ≤\leq ≥\geq ≠\neq ≈\approx ≡\equiv ∼\sim ≃\simeq ≪\ll ≫\gg ∝\propto ∓\mp ∞\infty √\surd
    ∈\in ∉\notin ⊂\subset ⊆\subseteq ∪\cup ∩\cap ∅\emptyset ∧\wedge ∨\vee ⊕\oplus ⊗\otimes
    ∑\Sigma ∏\Pi ∆\Delta ∇\nabla ∂\partial ℓ\ell ⋅\cdot ∘\circ ∗\ast ′{}' ″{}'' ↔\leftrightarrow
    ⇒\Rightarrow
"""
_RAISED, _LOWERED = "⁰⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "₀₁₂₃₄₅₆₇₈₉₊₋ₖₙ"


def _plain(char: str) -> str:
    return unicodedata.normalize("NFKC", char).replace("\N{MINUS SIGN}", "-")


_SPELLINGS = {
    **_SPECIAL,
    **{word[0]: f"${word[1:]}$" for word in _MATHS.split()},
    # TeX has no names for the Greek capitals that look like Latin ones.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
    **{char: f"${{}}^{{{_plain(char)}}}$" for char in _RAISED},
    **{char: f"${{}}_{{{_plain(char)}}}$" for char in _LOWERED},
}
# What LaTeX knows of Unicode by itself: some of it only in the font encoding T1.
_UNKNOWN = re.compile("[^ -žȘ-ț‐-—‘’‚“”„†‡•…‰‹›€℃№™←-↓]|[ĦħĸĿŀŉŦŧ]")
_ONLY_T1 = re.compile("[«»ÐÞðþĄąĐđĘęĮįŊŋŲų‚„‹›]")
_MOST_SHOWN = 8


def escaped(text: str) -> str:
    """Of one printable line."""
    # macOS names folders with the accents apart from their letters.
    text = unicodedata.normalize("NFC", text)
    # A word of Greek with accents needs a Greek font anyway, and must not be half formula.
    is_greek = any(_is_greek(char) and char not in _SPELLINGS for char in text)
    spelt = (char if is_greek and _is_greek(char) else _SPELLINGS.get(char, char) for char in text)
    # Two hyphens would become a dash.
    return re.sub("-(?=-)", "-{}", "".join(spelt))


def needs(source: str) -> str | None:
    """What it takes to compile, if pdflatex alone will not do."""
    for pattern, remedy in (
        (_UNKNOWN, "LuaLaTeX or XeLaTeX, and a font with them, chosen with the package fontspec"),
        (_ONLY_T1, r"\usepackage[T1]{fontenc} under pdflatex"),
    ):
        if found := list(dict.fromkeys(pattern.findall(source))):
            listed = " ".join(found[:_MOST_SHOWN]) + " ..." * (len(found) > _MOST_SHOWN)
            return f"For the characters {listed} in its names, this table needs {remedy}."
    return None


def _is_greek(char: str) -> bool:
    return unicodedata.name(char, "").startswith("GREEK")

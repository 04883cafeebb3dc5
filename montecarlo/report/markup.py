"""Markdown to HTML, such that nothing a user wrote can act as markup of its own."""

import base64
import html
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

ACTIVE = re.compile(r"href|src|style|class|id|on\w+")  # attributes that could link, fetch or run
# No text of a user's can be one of these, since `plain` and `prose` leave it no tag.
OUR_TAGS = re.compile(r'<a id="[\w-]+"></a>|<details><summary>[^<>]*</summary>|</details>')


def prose(text: str) -> str:
    """A docstring keeps its formulas and emphasis, but opens no tag and shows no image.

    A space after `<` ends a tag for every viewer, and a formula ignores it.
    """
    return re.sub(r"<(?=[A-Za-z/!?])", "< ", text).replace("![", "!\u200b[")


def linked(text: str, terms: dict[str, str]) -> str:
    """With the first use of each term, outside formulas and code, as a link to its anchor.

    Terms that it links are taken out of `terms`.
    """

    def link(match: re.Match[str]) -> str:
        anchor = terms.pop(match[0].lower(), None)
        return f"[{match[0]}](#{anchor})" if anchor else match[0]

    words = "|".join(map(re.escape, sorted(terms, key=len, reverse=True))) or "(?!)"
    return re.sub(rf"\$.*?\$|`.*?`|(?<![A-Za-z-])({words})(?![A-Za-z-])", link, text, flags=re.I)


def as_html(markdown: str, folder: Path) -> str:
    """With formulas as MathML and the figures inside it, so that it needs no network."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.use(dollarmath_plugin, renderer=_formula, allow_labels=False, allow_space=False)
    tokens = parser.parse(markdown)
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before.type == "paragraph_open" and OUR_TAGS.fullmatch(token.content):
            token.type, token.children, before.hidden, after.hidden = "html_block", None, True, True
    for token in (child for block in tokens for child in block.children or []):
        if token.type == "image":
            png = (folder / str(token.attrs["src"])).read_bytes()
            token.attrs["src"] = "data:image/png;base64," + base64.b64encode(png).decode()
    return parser.renderer.render(tokens, parser.options, {})


def _formula(tex: str, _: Any) -> str:
    try:
        formula = convert_to_element(tex)
    except Exception:  # its errors have no common class
        return f"<code>${html.escape(tex)}$</code>"
    for element in formula.iter():
        element.attrib = {k: v for k, v in element.attrib.items() if not ACTIVE.fullmatch(k)}
    # It writes symbols as character references, in what it takes to be text.
    return re.sub(r"&amp;(#x[0-9A-Fa-f]+;)", r"&\1", tostring(formula, encoding="unicode"))

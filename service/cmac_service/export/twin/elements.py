"""XML that keeps its text. What is not changed is written as it was read, to the quotes and line breaks.

Robots' files often have `--` in a comment, or prefixes that they never bind, which XML libraries refuse.
"""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import fromstring
from xml.sax.saxutils import quoteattr

import numpy as np

from cmac_client.errors import BadFile

MAX_DEPTH = 200  # Elements are walked and written by recursion.
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_TOKENS = re.compile(
    rf"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<(/?)([^\s/>!]+)(?:{_QUOTED}|[^>"'])*>|<|[^<]+""", re.DOTALL
)
_ATTRIBUTES = re.compile(rf"\s+([^\s=]+)\s*=\s*({_QUOTED})")


class Element:
    """Its start tag, what it holds, and its end tag, which is empty if the start tag closes itself."""

    def __init__(self, tag: str, start: str, indent: str = "") -> None:
        self.tag, self.start, self.indent, self.end = tag, start, indent, ""
        self.content: list[Element | str] = []

    def __str__(self) -> str:
        return "".join([self.start, *map(str, self.content), self.end])

    def children(self, *tags: str) -> list["Element"]:
        """Those of these tags, or all."""
        return [node for node in self.content if isinstance(node, Element) and (not tags or node.tag in tags)]

    def walk(self, *tags: str) -> Iterator["Element"]:
        """All descendants of these tags, or of any, in the document's order."""
        for child in self.children():
            if not tags or child.tag in tags:
                yield child
            yield from child.walk(*tags)

    def get(self, key: str) -> str:
        """An attribute's value, or an empty text."""
        found = self._find(key)
        return fromstring(f"<a b={found[2]}/>").attrib["b"] if found else ""

    def set(self, **values: Any) -> "Element":
        """Numbers are written so that they read back exactly. None removes the attribute."""
        for key, value in values.items():
            found, end = self._find(key), len(self.start.rstrip("/> \t\n"))
            first, last = found.span(0 if value is None else 2) if found else (end, end)
            if not (value is None or isinstance(value, str)):
                value = " ".join(
                    repr(number).removesuffix(".0") for number in (np.ravel(value) + 0.0).tolist()
                )
            text = "" if value is None else f" {key}=" * (not found) + quoteattr(value)
            self.start = self.start[:first] + text + self.start[last:]
        return self

    def add(self, tag: str, /, **values: Any) -> "Element":
        """A new last child, on a line of its own."""
        if not self.end:
            self.start, self.end = self.start.rstrip("/> \t\n") + ">", f"</{self.tag}>"
        if not (self.content and isinstance(self.content[-1], str) and self.content[-1].isspace()):
            self.content.append(f"\n{self.indent}")
        indent = next((child.indent for child in self.children()), f"{self.indent}  ")
        child = Element(tag, f"<{tag}/>", indent)
        self.content[-1:-1] = f"\n{indent}", child
        return child.set(**values)

    def only(self, tag: str, /, **values: Any) -> "Element":
        """The first child of this tag, or a new one, with these attributes."""
        return (self.children(tag) or [self.add(tag)])[0].set(**values)

    def _find(self, key: str) -> re.Match[str] | None:
        return next((found for found in _ATTRIBUTES.finditer(self.start) if found[1] == key), None)


def parse(text: str) -> Element:
    """A nameless element that holds the whole document. It checks nothing, so read the file first."""
    opened, indent = [Element("", "")], ""
    for token in _TOKENS.finditer(text):
        if token[1] and len(opened) > 1:
            opened.pop().end = token[0]
        elif token[2]:
            opened[-1].content.append(element := Element(token[2], token[0], indent))
            opened += [] if token[0].endswith("/>") else [element]
            if len(opened) > MAX_DEPTH:
                raise BadFile(f"the robot's file nests deeper than the limit of {MAX_DEPTH} elements")
        else:
            opened[-1].content.append(token[0])
            indent = token[0].rpartition("\n")[2] if token[0].isspace() else indent
    return opened[0]

"""The options of a transform or an action, read from its XML as a rule asks for them."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from hop_lineage_provider.hop.xml_object import Element, is_true


class Options:
    """One XML element. Tags match in any letter case, as in Hop.

    A path is tags joined by `/`, or `.` for the element itself. Hop has renamed many tags and still reads the
    old ones, so each method takes several paths, and the first that has a value counts.
    """

    __slots__ = ("_children", "_element", "_expand")

    def __init__(self, element: Element, expand: Callable[[str], str]) -> None:
        self._element = element
        self._expand = expand
        self._children: dict[str, list[Element]] | None = None

    def text(self, *paths: str) -> str:
        """The value with variables expanded, or an empty text."""
        text = self.raw(*paths)
        return self._expand(text) if "$" in text or "%" in text else text

    def raw(self, *paths: str) -> str:
        """The value as written, for the options in which Hop expands no variables."""
        for path in paths:
            for element in self._find(path):
                if (text := element.text) and not text.isspace():
                    return text
        return ""

    def flag(self, *paths: str, default: bool = False) -> bool:
        return is_true(text) if (text := self.text(*paths)) else default

    def has(self, *paths: str) -> bool:
        """Whether the tag is there, even if it is empty."""
        return any(self._find(path) for path in paths)

    def each(self, *paths: str) -> list["Options"]:
        """The entries of a list, such as `fields/field`."""
        found = next(filter(None, map(self._find, paths)), ())
        return [self if one is self._element else Options(one, self._expand) for one in found]

    def texts(self, *paths: str) -> list[str]:
        """The values of a repeated tag, without the empty ones."""
        for path in paths:
            if found := [self._expanded(one.text) for one in self._find(path) if one.text]:
                return found
        return []

    def all_texts(self) -> Iterator[str]:
        """Every value at any depth, as written."""
        return (one.text for one in self._element.iter() if one.text and not one.text.isspace())

    def _expanded(self, text: str) -> str:
        return self._expand(text) if "$" in text or "%" in text else text

    def _find(self, path: str) -> Sequence[Element]:
        if path == ".":
            return [self._element]
        if (children := self._children) is None:
            children = self._children = {}
            for child in self._element:
                children.setdefault(_lower(child.tag), []).append(child)
        first, below = _steps(path)
        found = children.get(first, ())
        for tag in below if found else ():
            found = [child for parent in found for child in parent if _lower(child.tag) == tag]
        return found


_lower: Callable[[object], str] = lru_cache(4096)(lambda tag: str(tag).lower())


@lru_cache(4096)
def _steps(path: str) -> tuple[str, list[str]]:
    first, *below = path.lower().split("/")
    return first, below

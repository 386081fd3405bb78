"""The options of a transform or an action, read from its XML as a rule asks for them."""

from collections.abc import Callable, Iterator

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
        return self._expanded(self.raw(*paths))

    def raw(self, *paths: str) -> str:
        """The value as written, for the options in which Hop expands no variables."""
        for path in paths:
            for element in self._find(path):
                if element.text and not element.text.isspace():
                    return element.text
        return ""

    def flag(self, *paths: str, default: bool = False) -> bool:
        return is_true(text) if (text := self.text(*paths)) else default

    def has(self, *paths: str) -> bool:
        """Whether the tag is there, even if it is empty."""
        return any(self._find(path) for path in paths)

    def each(self, *paths: str) -> list["Options"]:
        """The entries of a list, such as `fields/field`."""
        found = next(filter(None, map(self._find, paths)), [])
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

    def _find(self, path: str) -> list[Element]:
        if path == ".":
            return [self._element]
        if self._children is None:
            self._children = {}
            for child in self._element:
                self._children.setdefault(str(child.tag).lower(), []).append(child)
        first, *below = path.lower().split("/")
        found = self._children.get(first, [])
        for tag in below:
            found = [child for parent in found for child in parent if str(child.tag).lower() == tag]
        return found

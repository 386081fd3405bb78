"""Users' text in Markdown."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>|&#~!$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)]|:(?=//)")


def markdown_text(text: str) -> str:
    """On one line, and with nothing in it that is markup, in a table cell or elsewhere."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))

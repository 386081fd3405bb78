import re

from hop_lineage_provider.lineage.pipelines.rules import RULES
from tests.support.samples import ROOT


def test_the_manual_lists_exactly_the_types_that_have_a_rule():
    page = (ROOT / "docs/transforms.md").read_text(encoding="utf-8")
    table = page.partition("## What is covered")[2].partition("\n## ")[0]
    assert sorted(name.lower() for name in re.findall(r"`(\w+)`", table)) == sorted(RULES)

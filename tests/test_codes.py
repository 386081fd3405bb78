"""Every code that is raised is in the table of codes, and in the manual."""

import ast
import re

from hop_lineage_provider.core import codes
from tests.support.samples import ROOT


def test_every_code_is_in_its_class_and_has_a_row_in_troubleshooting():
    raised = {
        (node.args[0].value, ast.unparse(node.func))
        for file in (ROOT / "hop_lineage_provider").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)
        if re.search(r"(Error|Warning|Doubt|warn|warning|__init__)$", ast.unparse(node.func))
        and re.fullmatch(r"[A-Z_]+", str(node.args[0].value))
    }
    errors = codes.GATE_ERRORS | codes.INPUT_ERRORS | codes.SERVICE_ERRORS | codes.PAGE_ERRORS
    classes = {
        "GateError": codes.GATE_ERRORS,
        "(Input|File)Error": codes.INPUT_ERRORS,
        "(Service|Http)Error": codes.SERVICE_ERRORS,
        "Error|__init__": errors,
        "": codes.WARNINGS,
    }
    assert len(raised) > 100
    assert {
        (code, call)
        for code, call in raised
        if code not in next(members for pattern, members in classes.items() if re.search(pattern, call))
    } == set()
    in_any_class = set().union(*(members for name, members in vars(codes).items() if name.isupper()))
    rows = re.findall(r"^\| (`[^|]*)", (ROOT / "docs" / "troubleshooting.md").read_text(), re.M)
    assert in_any_class == errors | codes.WARNINGS == set(re.findall(r"[A-Z_]+", " ".join(rows)))

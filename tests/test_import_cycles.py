"""No files import each other in a circle, even late or only for type checking."""

import grimp
import networkx


def test_there_is_no_import_cycle():
    imports = grimp.build_graph("hop_lineage_provider", cache_dir=None)
    graph = networkx.DiGraph(
        {name: imports.find_modules_directly_imported_by(name) for name in imports.modules}
    )
    assert graph.number_of_edges() > len(graph)
    assert [sorted(part) for part in networkx.strongly_connected_components(graph) if len(part) > 1] == []

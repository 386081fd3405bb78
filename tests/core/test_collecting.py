import gc
from itertools import permutations

import pytest

from hop_lineage_provider.core.collecting import not_collecting, seldom_collecting


@pytest.mark.parametrize("ends", list(permutations(range(3))))
def test_the_collector_is_as_before_whichever_thread_ends_first(ends):
    usual = gc.get_threshold()
    works = [seldom_collecting(), seldom_collecting(), not_collecting()]
    for work in works:
        work.__enter__()
    for place in ends:
        works[place].__exit__(None, None, None)
    left = gc.get_threshold()
    gc.set_threshold(*usual)
    assert left == usual

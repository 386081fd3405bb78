import pytest

from hop_lineage_provider.workspace.git import Revision, git_link, revision_of


@pytest.mark.parametrize(
    ("git_url", "link"),
    [
        ("https://host/team/edw.git", "https://host/team/edw/blob/abc/hop/models/a%20b.hdv#L7"),
        ("https://me:token@host/team/edw/", "https://host/team/edw/blob/abc/hop/models/a%20b.hdv#L7"),
        (
            "https://host/team/edw/-/blob/main/hop",
            "https://host/team/edw/-/blob/main/hop/models/a%20b.hdv#L7",
        ),
        (
            "https://host/edw?path={path}&at={commit}&line={line}",
            "https://host/edw?path=models/a%20b.hdv&at=abc&line=7",
        ),
        ("git@host:team/edw.git", None),
        ("javascript://alert(1)", None),
        (None, None),
    ],
)
def test_a_link_to_the_file_in_git(git_url, link):
    assert git_link(git_url, Revision("abc", "hop/"), "models/a b.hdv", 7) == link


def test_a_folder_outside_git_has_no_commit(tmp_path):
    assert revision_of(tmp_path) == Revision()

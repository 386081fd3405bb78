import tarfile
import zipfile

from tests.support.environments import output_of

SAMPLE = (
    "fixtures/city-bikes",
    "fixtures/coffee-roaster",
    "dags/city_bikes_nightly.py",
    "dags/coffee_roaster_nightly.py",
)


def tracked(repository, *paths):
    return set(output_of("git", "ls-files", "-z", *paths, cwd=repository).split("\0")) - {""}


def test_the_wheel_holds_the_package_and_the_sample_and_nothing_else(built, repository):
    with zipfile.ZipFile(built.wheel) as wheel:
        names = set(wheel.namelist())
    sample = {f"hop_lineage_provider/sample/{name}" for name in tracked(repository, *SAMPLE)}
    about = {name for name in names if ".dist-info/" in name}
    assert names - about == tracked(repository, "hop_lineage_provider") | sample
    assert any(name.endswith("/LICENSE") for name in about)


def test_the_sdist_holds_the_sources_and_nothing_untracked(built, repository):
    with tarfile.open(built.sdist) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names >= tracked(repository, "hop_lineage_provider", "ui", "docs", "LICENSE", *SAMPLE)
    assert names - tracked(repository) == {"PKG-INFO"}

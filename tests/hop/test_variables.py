import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop.variables import Variables, decode_password

VALUES = Variables(
    {"A": "a", "EMPTY": "", "UNIX": "${A}", "WINDOWS": "%%A%%", "LOOP": "${LOOP}", "#{vault:db:pw}": "s"}
)


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("${A}-%%A%%-${EMPTY}", "a-a-"),
        ("${UNIX} %%UNIX%% %%WINDOWS%%", "a a a"),
        ("${WINDOWS}", "%%A%%"),
        ("${a} ${ A} ${A ${A${A}}", "${a} ${ A} ${A ${A${A}}"),
        ("$[41,42] but $[0] and $[*]", "AB but $[0] and $[*]"),
        ("#{vault:db:pw} #{other:x}", "s #{other:x}"),
    ],
)
def test_expansion(text, expanded):
    assert VALUES.expand(text) == expanded


def test_a_needed_value_names_the_variable_and_the_setting():
    with pytest.raises(InputError, match=r"The folder needs \$\{MISSING\}"):
        VALUES.require("${A}/${MISSING}", "The folder")


def test_loops_and_explosions_are_refused():
    with pytest.raises(InputError, match="LOOP is defined in terms of itself"):
        VALUES.expand("${LOOP}")
    doubling = Variables({f"V{at}": f"${{V{at + 1}}}" * 10 for at in range(20)})
    with pytest.raises(InputError, match="VARIABLE_TOO_LONG"):
        doubling.expand("${V0}")


@pytest.mark.parametrize(
    ("stored", "plain"),
    [
        ("Encrypted 2be98afc86aa7f2e4bb18bd63c99dbdde", "password"),
        ("Encrypted -2be98afc86aa7f2e4cb79ce10bece9925", "éa"),
        ("Encrypted ", ""),
        ("plain", "plain"),
    ],
)
def test_passwords_are_decoded(stored, plain):
    assert decode_password(stored, "It") == plain


@pytest.mark.parametrize("stored", ["Encrypted sesame", "AES2 sesame"])
def test_an_unreadable_password_is_an_error_that_does_not_quote_it(stored):
    with pytest.raises(InputError, match="UNREADABLE_PASSWORD") as raised:
        decode_password(stored, "It")
    assert "sesame" not in str(raised.value)

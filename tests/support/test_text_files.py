import pytest

from ulpcheck.support.files import decode_text


@pytest.mark.parametrize("text", ["1", "½\n", "# ±0\r", "# € “x”\n1.5\n", "1\n" * 100_000 + "# é\n"], ids=len)
@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("utf-8", ""), ("cp1252", ""), *((f"utf-{each}", "\ufeff") for each in ("8", "16-le", "16-be"))],
)
def test_even_a_short_text_is_read_as_it_was_saved(text, encoding, mark):
    assert decode_text((mark + text).encode(encoding)) == text


@pytest.mark.parametrize("text", ["", "∞\n", "−1.5", '# <meta charset="koi8-r"> 日本語\n'])
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode()) == text


def test_bytes_of_no_known_encoding_leave_the_rest_readable():
    assert decode_text(b"# \x81\xe9\n1\n").splitlines()[-1] == "1"

import pytest

from podium_engine.task_types.vectors.chunks import chunks_of


def test_a_text_that_fits_is_one_chunk():
    assert chunks_of(" a b ", 5, 2) == [" a b "]


def test_a_chunk_ends_at_a_paragraph_in_preference_to_a_word():
    assert chunks_of("aaaaaaa\n\nb c d e", 12, 0) == ["aaaaaaa\n\n", "b c d e"]


@pytest.mark.parametrize(("size", "overlap"), [(7, 0), (7, 6), (20, 5), (50, 25)])
def test_chunks_cover_the_text_and_overlap_as_asked(size, overlap):
    text = "One two. Three four five.\n\nSixseveneightnineten eleven\n" * 4
    first, *rest = chunks_of(text, size, overlap)

    assert max(map(len, [first, *rest])) <= size
    assert first + "".join(each[overlap:] for each in rest) == text

"""Which mappers may be given pieces of text instead of lines, with the same answer."""

import io

import dask.bag as db
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dask_gpumr.compiler import capture, compile_mapper
from dask_gpumr.compiler.types import STR
from tests.reference import check

STOP_WORDS = {"a", "the"}


def plain(line):
    for word in line.lower().split():
        yield word, 1


def cleaned(line):
    words = line.strip().upper().split()
    return [(word.strip(".,"), len(word)) for word in words if word not in STOP_WORDS]


def vowels(line):
    for word in line.split():
        count = 0
        for letter in word:
            if letter == "x":
                break
            count += letter in "aeiou"
        if not count:
            continue
        yield count, 1


def numbered(line):
    for place, word in enumerate(line.split()):
        yield word, place


def bigrams(line):
    last = ""
    for word in line.split():
        yield (last, word), 1
        last = word


def first_only(line):
    for word in line.split():
        yield word, 1
        break


def until_stop(line):
    for word in line.split():
        if word == "stop":
            return
        yield word, 1


def and_the_line(line):
    for word in line.split():
        yield word, 1
    else:
        yield "lines", 1


def not_comments(line):
    if not line.startswith("#"):
        yield from plain(line)


def all_pairs(line):
    return [((a, b), 1) for a in line.split() for b in line.split()]


@pytest.mark.parametrize("mapper", [plain, cleaned, vowels])
def test_words_that_are_mapped_alone(mapper):
    assert compile_mapper(capture(mapper), STR).is_word_wise


@pytest.mark.parametrize(
    "mapper",
    [
        *(numbered, bigrams, first_only, until_stop, and_the_line, not_comments, all_pairs),
        lambda line: [(word, len(line)) for word in line.split()],
        lambda line: [(word, 1) for word in line.split(None, 1)],
        lambda line: [(word, 1) for word in line.split(" ")],
        lambda line: [(word, 1) for word in line.strip("ab").split()],
        lambda line: [(word, 1) for word in line[2:].split()],
        lambda line: [(word, 1) for word in line.split()[1:]],
        lambda line: [(word, n) for word, n in zip(line.split(), range(3), strict=False)],
        lambda line: [(word, 1) for word in (line if len(line) > 5 else "").split()],
        lambda line: ("words", sum(1 for _ in line.split())),
        lambda line: (line.lower(), 1),
        lambda line: ("lines", 1),
    ],
)
def test_mappers_that_need_whole_lines(mapper):
    assert not compile_mapper(capture(mapper), STR).is_word_wise


PARTS = [" ", "\n", "\r", "\r\n", "\t", "\u3000", "a", "The", "é.", "İ", "ΟΣ", "o" * 70]


@pytest.mark.parametrize("mapper", [plain, cleaned])
@settings(max_examples=15)
@given(
    texts=st.lists(
        st.lists(st.sampled_from(PARTS), max_size=90).map("".join), min_size=1, max_size=3
    )
)
def test_pieces_give_the_answer_of_lines(engine, tmp_path, mapper, texts):
    paths = [tmp_path / f"{index}.txt" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    lines = [line for text in texts for line in io.StringIO(text, newline=None)]
    check(db.read_text(list(map(str, paths))), lines, mapper, strict=True)

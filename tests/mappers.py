"""The mappers of tests that are about something else."""


def same(pair):
    return pair


def words(line):
    for word in line.split():
        yield word, 1


def whole(record):
    return record, 1

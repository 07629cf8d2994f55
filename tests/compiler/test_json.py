"""json.loads, and what can be done with its values."""

import json
import random
from collections import Counter

import dask
import dask.bag as db
import pytest

import dask_gpumr as mr
from dask_gpumr.compiler import capture, compile_mapper, registry, values
from dask_gpumr.compiler.custom import class_of
from dask_gpumr.compiler.types import STR
from dask_gpumr.errors import NotCompilable
from tests.compiler import json_texts
from tests.compiler.oracle import check, define, lambdas, run
from tests.compiler.sanitized import sanitized


class atom:
    """A container as the name of its class. Code to report all that it holds builds slowly."""

    def __new__(cls, value):
        return type(value).__name__ if isinstance(value, list | dict) else value


@registry.implements(atom)
def _atom(b, value):
    python = class_of(value)
    return values.constant(python.__name__) if python in (list, dict) else value


HELPERS = """
def leaves(value):
    stack = [value]
    while stack:
        item = stack.pop()
        yield atom(item)
        if isinstance(item, (list, dict)):
            yield len(item)
            for member in item:
                stack.append(member)
                if isinstance(item, dict):
                    stack.append(item[member])

def flatten(text, start):
    try:
        return list(leaves(json.loads(text[start:])))
    except json.JSONDecodeError:
        return None

def caught(function, text):
    try:
        result = function(json.loads(text))
    except KeyError:
        result = "KeyError"
    except IndexError:
        result = "IndexError"
    except TypeError:
        result = "TypeError"
    except AttributeError:
        result = "AttributeError"
    return atom(result)
"""
NAMES = define(HELPERS, json=json, atom=atom, Counter=Counter, RATES={"a": 0.5, 1: 2.0})
ATOMS = ["null", "true", "false", "0", "-0", "3", "-2", "0.0", "3.0", "2.5", '""', '"k"', r'"é\nk"']
CONTAINERS = [
    "[]",
    "[3]",
    '["k", 2.5, null]',
    '[[1, [2]], {"k": 1}, 7]',
    "{}",
    '{"k": 1, "é": [2]}',
]


def check_values(expressions, texts, **options):
    """Each expression is of ``v``, the text's value, and must raise what CPython raises."""
    calls = [f"caught(lambda v: {expression}, s)" for expression in expressions]
    check(lambdas("s", calls, **NAMES), [(text,) for text in texts], **options)


def fuzz(count, seed=0):
    def is_held(row):
        return not any("\ud800" <= c <= "\udfff" for c in "".join(map(str, flatten(*row) or ())))

    rng, flatten = random.Random(seed), NAMES["flatten"]
    whole = [*json_texts.ATOMS, *(json_texts.document(rng) for _ in range(count))]
    hurt = [json_texts.damaged(rng, text) for text in whole * 3]
    for texts, most_given_up in (whole + json_texts.NEAR_MISSES, 0), (hurt, 0.02):
        shifted = (("#" * (at % 8) + text, at % 8) for at, text in enumerate(texts))
        check([flatten], [*filter(is_held, shifted)], most_given_up=most_given_up)


def test_texts_are_taken_and_refused_as_by_cpython(compiled_engine):
    fuzz(400)


def test_operations_on_a_value_of_any_class(compiled_engine):
    check_values(
        [
            *["v['é'][0]", "v[-1]", "v[True]", "v[2]", "v[None]", "len(v)", "bool(v)", "-v"],
            *[
                "[*reversed(v)][0]",
                "'k' in v",
                "3 in v",
                "v.get('k', 'none')",
                "v == 'k'",
                "v != 3",
            ],
            *["2.5 <= v", "v < 'k'", "v is None", "type(v).__name__", "v.upper()", "v == [3]"],
        ],
        ATOMS + CONTAINERS,
    )


def test_operations_on_two_values(compiled_engine):
    pairs = [f"[{x}, {y}]" for x in ATOMS for y in [*ATOMS, "[3]", '{"k": 1}']]
    expressions = ["v[0] == v[1]", "v[0] >= v[1]", "v[0] + v[1]", "v[1][v[0]]", "v[0] in v[1]"]
    check_values(expressions, pairs)


def test_a_list_among_values_is_no_mistake(compiled_engine):
    texts = ['[{"k": 1}, 1]', '[{"k": 1}, []]']
    check_values(["v[1] in v[0].values()"], texts, gives_up=lambda text: "[]" in text)


def test_values_in_containers_and_in_order(compiled_engine):
    rng = random.Random(1)
    numbers, words = (
        ["1", "1.0", "true", "2", "-0.0", "0", "7.5"],
        ['"a"', r'"\u0061"', '"é"', '""'],
    )
    pools = numbers, words, [*numbers, *words, "null", "[]"]
    texts = [
        f"[{', '.join(rng.choices(pool, k=size % 6))}]" for pool in pools for size in range(30)
    ]
    expressions = ["sum(v)", "len(set(v))", "RATES.get(v[0])", "f'{v[0]}:{v[1]}'", "sorted(v)[1]"]
    check_values(expressions, texts, most_given_up=0.2)  # sorted() gives up where it would raise.


def test_a_repeated_key_has_its_last_value(compiled_engine):
    many = ", ".join(f'"created_{at}": {at}' for at in range(300))
    texts = ['{"k": 1, "j": 2, "k": 3}', r'{"k": 1, "\u006b": 4}', f'{{"k": 1, {many}, "k": 5}}']
    check_values(["v['k'] + v.get('created_299', 0)"], texts)
    whole = ["len(v)", "sum(v.values())"]
    check_values(whole, [*texts, f"{{{many}}}"], gives_up=lambda text: text in texts)


def test_what_cannot_be_held_gives_up_only_when_it_is_read(compiled_engine):
    odd = [r'"\ud800"', r'"\udc00\ud800"', r'"\ud800\u0041"', "9223372036854775808", "1" * 640]
    lines = [f'{{"k": 1, "odd": {text}}}' for text in [*odd, "1e999", "-9223372036854775809"]]
    lines += [r'{"k": 1, "\ud800": 2, "odd": "\ud800"}', r'{"\u006b": 1, "odd": "\udfff"}']
    assert run(lines, lambda line: (0, json.loads(line)["k"] + len(json.loads(line))))[1] == 0
    pairs, replayed = run(lines, lambda line: (0, json.loads(line)["odd"]))
    assert (pairs, replayed) == ([(0, json.loads(line)["odd"]) for line in lines], len(lines))


def test_the_limits_of_the_interpreter_are_left_to_it(compiled_engine):
    def depth(text):
        try:
            return "length", len(json.loads(text))
        except json.JSONDecodeError:
            return "broken", 0
        except (RecursionError, ValueError):
            return "beyond", 0

    within = ["[" * 64 + "]" * 64, '{"k":' * 63 + "[]" + "}" * 63, "[" * 64, str([0] * 5000)]
    beyond = ["[" * 65 + "]" * 65, "[" * 10**6, f"[{'1' * 5000}]", f"[{'1' * 5000}"]
    assert run(within + beyond, depth) == ([*map(depth, within + beyond)], len(beyond))


def test_texts_of_other_kinds(compiled_engine):
    nested = json.dumps({"k": json.dumps({"É": "A"}), "j": None})
    check_values(["json.loads(v['k'].lower())['é']", "json.loads(v['j'])"], [nested])
    lines = ['{"é": 1}'.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32-be")]
    assert run(lines, lambda data: (0, json.loads(data)["é"])) == ([(0, 1)] * 4, 3)


CHANGES = """
def with_total(event):
    event["total"] = event["price"] * event.pop("count", 1)
    return event

def assigned(text):
    event = alias = json.loads(text)
    return with_total(event)["total"], list(alias), atom(alias.get("user", {}).get("id"))

def updated(text):
    try:
        event = json.loads(text)
    except ValueError:
        event = {}
    event.setdefault("count", 1)
    event.update(price=0)
    del event["count"]
    return list(event), atom(event["price"])

def copied(text):
    return list({**json.loads(text), "price": None})
"""


def test_a_document_can_be_changed(compiled_engine):
    module = define(CHANGES, **NAMES)
    texts = ['{"price": 2.5, "count": 2, "user": {"id": 7}}', '{"price": 3}', "{}", "{"]
    check([module[name] for name in ("assigned", "updated", "copied")], [(t,) for t in texts])


def test_a_part_of_a_document_cannot(compiled_engine):
    def mapper(line):
        event = json.loads(line)
        event["user"]["id"] = 0
        return 0, event["user"]["id"]

    with pytest.raises(NotCompilable, match="copy it"):
        run(['{"user": {}}'], mapper)


def test_a_document_is_copied_only_if_it_changes():
    def mapper(line):
        first, second = ([1], [2]) if line else ([3], [4])
        first.append(json.loads(line)["k"])
        return 0, len(first) + len(second)

    def adder(line):
        total = json.loads(line)["k"]
        total += 1
        return line.split()[0], total

    assert "py::enter" not in compile_mapper(capture(mapper), STR).source
    assert "py::append" not in compile_mapper(capture(adder), STR).source


def test_values_are_emitted_as_they_are(engine, tmp_path):
    def mapper(event):
        return event["key"], (event["user"], event["tags"], event["score"], event["note"])

    rng = random.Random(2)
    events = [
        {
            "key": rng.choice(["a", "é\n", 3, None]),
            "user": {"id": at, "name": rng.choice(["Zoë", "x" * 20])},
            "tags": ["a", at],
            "score": rng.choice([at, at / 4]),
            "note": rng.choice([None, 'a "b"']),
        }
        for at in range(200)
    ]
    (tmp_path / "events").write_text("".join(f"{json.dumps(event)}\n" for event in events))
    records = db.read_text(tmp_path / "events").map(json.loads)
    result = mr.map_reduce(records, mapper, None)
    pairs, stats = dask.compute(result, result.stats())
    assert repr(pairs) == repr([*map(mapper, events)])
    assert stats["replayed"] == (len(events) if engine == "python" else 0)


def test_the_parser_under_sanitizers():
    sanitized(fuzz, 300, 1)

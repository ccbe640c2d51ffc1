"""Comparing two answers, and a form's edits to one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Invalid, TooLarge
from tests.triggers.orders import SCHEMA, order
from triggers.results.comparing import compare
from triggers.results.downloads import as_csv
from triggers.results.sheets import Edits, Sheet

scalars = st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["", "a", "b\nc"])
objects = lambda inner: st.dictionaries(st.sampled_from("xyz"), inner)  # noqa: E731
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | objects(inner) | st.lists(objects(inner))
)


def edited(value, schema=SCHEMA, **edits):
    return Sheet(schema, value, []).edited(Edits(**edits))


def test_rows_are_matched_whatever_their_order_and_a_missing_one_shifts_no_other():
    first, second = order(*range(1000)), order(*range(1000))
    second["rows"][700]["price"] = 0.5
    gone, extra = second["rows"].pop(3), {"sku": "B-1", "price": 7000}
    second["rows"] = [extra, *reversed(second["rows"])]
    assert compare(first, second) == [
        {"path": ["rows", 3], "first": gone},
        {"path": ["rows", 700, "price"], "first": 700, "second": 0.5},
        {"path": ["rows", 0], "second": extra},
    ]


def test_rows_whose_values_were_swapped_are_matched_by_their_key():
    paths = [difference["path"] for difference in compare(order(1, 2), order(2, 1))]
    assert paths == [["rows", 0, "price"], ["rows", 1, "price"]]


def test_one_is_one_point_zero_but_not_true_and_null_is_not_nothing():
    assert compare({"a": 1, "b": 1, "c": None}, {"a": 1.0, "b": True}) == [
        {"path": ["b"], "first": 1, "second": True},
        {"path": ["c"], "first": None},
    ]


@given(values, values)
def test_every_disagreement_is_on_the_form_and_taking_all_gives_the_second_answer(first, second):
    differences = compare(first, second)
    sheet = Sheet({}, first, differences)
    assert json.dumps(sheet.described()).count('"dispute"') == len(differences)
    assert json.dumps(sheet.edited(Edits())) == json.dumps(first)
    assert compare(sheet.edited(Edits(taken=list(range(len(differences))))), second) == []


def test_what_was_not_touched_stays_exactly_as_it_was():
    value = order(2**63 + 1, 1.0, 3, 4, customer=" Two\r\nlines ")
    value["rows"][0] |= {"remark": None, "unforeseen": [1, {"a": "007"}]}
    changed = edited(
        value,
        typed=[(["rows", 3, "price"], " 4.5"), (["rows", 3, "unit"], "")],
        removed=[["rows", 2]],
        added=[(["rows"], {"sku": "007", "price": "9"}), (["rows"], {})],
    )
    rows = [*value["rows"][:2], {"sku": "A-4", "price": 4.5}]
    rows.append({"sku": "007", "price": 9, "remark": None})
    assert json.dumps(changed) == json.dumps(value | {"rows": rows})


def test_each_kind_of_schema_gets_its_control():
    properties = {
        "paid": {"type": "boolean"},
        "size": {"anyOf": [{"enum": [1, 2]}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "address": {"allOf": [{"properties": {"post_code": {"type": "string"}}}]},
        "either": {"type": ["string", "number"]},
        "again": {"$ref": "#"},
    }
    schema, value = {"properties": properties}, {"paid": True, "tags": ["a"], "address": {}}
    assert [(part["label"], part["kind"]) for part in Sheet(schema, value, []).described()] == [
        ("Paid", "choice"),
        ("Size", "choice"),
        ("Tags", "lines"),
        ("Address / Post code", "text"),
        ("Either", "json"),
        ("Again", "json"),
    ]
    typed = [(["paid"], "false"), (["size"], "2"), (["tags"], "a\nb\n"), (["either"], '"5"')]
    expected = {"paid": False, "size": 2, "tags": ["a", "b"], "address": {}, "either": "5"}
    assert edited(value, schema, typed=typed) == expected


@pytest.mark.parametrize("text", ["1,5", "NaN", "1e999", "1_0", "ten"])
def test_a_number_that_is_none_is_named_and_not_guessed(text):
    with pytest.raises(Invalid, match=f"Price, row 1: “{text}” is not a number"):
        edited(order(1), typed=[(["rows", 0, "price"], text)])


@pytest.mark.parametrize(
    "edits",
    [
        {"typed": [(["rows", 5, "price"], "1")]},
        {"typed": [([], "1")]},
        {"typed": [(["rows"], "1")]},
        {"removed": [["rows", -1]]},
        {"taken": [0]},
        {"added": [(["customer"], {"a": "b"})]},
    ],
)
def test_edits_that_do_not_fit_are_refused(edits):
    with pytest.raises(Invalid, match="do not fit"):
        edited(order(1), **edits)


def test_a_schema_or_a_table_that_multiplies_is_not_followed_for_ever():
    schema = {"properties": {"a": {"allOf": [{"$ref": "#/properties/a"}] * 50}}}
    assert [part["kind"] for part in Sheet(schema, {}, []).described()] == ["json"]
    with pytest.raises(TooLarge, match="cells"):
        Sheet({}, [{f"column {n}": n} for n in range(1000)], [])


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    rows = [{"=head": "=1+1", "n": -2.5}, {"=head": "007", "n": 12345678901234567}]
    assert as_csv(Sheet({}, {"rows": rows}, []), None).splitlines() == [
        '"\'=head","n"',
        '"\'=1+1","-2.5"',
        '"\'007","\'12345678901234567"',
    ]
    assert as_csv(Sheet({}, {"a": {"b": True}}, []), None).splitlines() == ['"a.b"', '"true"']

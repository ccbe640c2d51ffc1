"""Every kind of frame, made from its own JSON Schema, so that a new kind is covered at once."""

import json
import typing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from daemon import wire
from sessions.link import readable_reports

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)
few = settings(max_examples=8, suppress_health_check=list(HealthCheck))


def values_of(schema, definitions):
    """For the part of JSON Schema that pydantic writes for these messages."""

    def inner(part):
        return values_of(part, definitions)

    if "$ref" in schema:
        return inner(definitions[schema["$ref"].rpartition("/")[2]])
    if "const" in schema or "enum" in schema:
        return st.sampled_from(schema.get("enum") or [schema["const"]])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return st.one_of(*map(inner, options))
    low, high = schema.get("minimum"), schema.get("maximum")
    if "exclusiveMinimum" in schema:
        low = schema["exclusiveMinimum"] + 1
    match schema.get("type"):
        case "object" if "properties" in schema:
            fields = {name: inner(part) for name, part in schema["properties"].items()}
            tags = [name for name, part in schema["properties"].items() if "const" in part]
            needed = {
                name: fields.pop(name) for name in dict.fromkeys(tags + schema.get("required", []))
            }
            return st.fixed_dictionaries(needed, optional=fields)
        case "object" if "patternProperties" in schema:
            [(pattern, part)] = schema["patternProperties"].items()
            return st.dictionaries(st.from_regex(pattern, fullmatch=True), inner(part), max_size=2)
        case "object":
            part = schema.get("additionalProperties", True)
            return st.dictionaries(
                st.text(max_size=8), inner({} if part is True else part), max_size=2
            )
        case "array" if "prefixItems" in schema:
            return st.tuples(*map(inner, schema["prefixItems"])).map(list)
        case "array":
            least = schema.get("minItems", 0)
            return st.lists(inner(schema["items"]), min_size=least, max_size=max(least, 2))
        case "string" if "pattern" in schema:
            matching = st.from_regex(schema["pattern"], fullmatch=True)
            return matching.filter(lambda text: len(text) <= schema.get("maxLength", len(text)))
        case "string":
            return st.text(
                min_size=schema.get("minLength", 0), max_size=schema.get("maxLength", 40)
            )
        case "integer":
            return st.integers(low, high)
        case "number":
            return st.floats(low, high, allow_nan=False, allow_infinity=False)
        case "boolean":
            return st.booleans()
        case "null":
            return st.none()
    return st.integers() | st.text(max_size=8)


def messages(model):
    schema = model.model_json_schema()
    return values_of(schema, schema.get("$defs", {}))


def kinds():
    """Each model, how it is put in a frame, and the reader of that frame."""
    for union, reader in ((wire.ToDaemon, wire.TO_DAEMON), (wire.ToServer, wire.TO_SERVER)):
        for model in typing.get_args(union):
            yield pytest.param(model, lambda frame: frame, reader, id=model.__name__)
    for model in typing.get_args(wire.ReportBody):
        yield pytest.param(model, lambda body: reports([body]), wire.TO_SERVER, id=model.__name__)


def reports(bodies):
    items = [{"number": n, "session": "s", "body": body} for n, body in enumerate(bodies, 1)]
    return {"type": "reports", "items": items}


def with_unknown_fields(read, extra):
    """As a newer peer would send it: with one more field in every message, at any depth."""
    if isinstance(read, BaseModel):
        return {name: with_unknown_fields(part, extra) for name, part in read} | {"later": extra}
    if isinstance(read, dict):
        return {name: with_unknown_fields(part, extra) for name, part in read.items()}
    if isinstance(read, list | tuple):
        return [with_unknown_fields(part, extra) for part in read]
    return read


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize(("model", "framed", "reader"), list(kinds()))
def test_a_frame_survives_the_trip_and_unknown_fields_and_junk_is_only_refused(
    model, framed, reader
):
    @few
    @given(messages(model), JUNK, st.sampled_from(list(model.model_fields)))
    def check(message, junk, field):
        sent = framed(message)
        read = reader.validate_json(json.dumps(sent))
        assert holds(json.loads(read.model_dump_json()), sent)
        assert reader.validate_json(read.model_dump_json()) == read
        assert reader.validate_json(json.dumps(with_unknown_fields(read, junk))) == read
        try:
            damaged = reader.validate_json(json.dumps(framed(message | {field: junk})))
        except ValidationError:
            return
        assert damaged.model_dump_json()

    check()


@given(st.binary() | JUNK.map(json.dumps) | JUNK.map(lambda junk: json.dumps({"type": junk})))
def test_junk_is_no_frame(junk):
    for reader in (wire.TO_DAEMON, wire.TO_SERVER):
        with pytest.raises(ValidationError):
            reader.validate_json(junk)
    assert readable_reports(junk) == ([], [])


@given(st.lists(messages(wire.Text) | JUNK, max_size=6))
def test_an_unreadable_report_costs_no_other_and_still_counts(bodies):
    readable, numbers = readable_reports(json.dumps(reports(bodies)))
    sound = [body["text"] for body in bodies if isinstance(body, dict) and "kind" in body]
    assert [report.body.text for report in readable] == sound
    assert numbers == list(range(1, len(bodies) + 1))

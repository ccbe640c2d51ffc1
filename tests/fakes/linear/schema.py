"""Runs queries against Linear's own schema. Entities are dicts, whose callables take arguments."""

import math
import threading
from functools import cache
from pathlib import Path

import graphql

SCHEMA = Path(__file__).parents[4] / "shared/schemas/linear.graphql"
MAX_COMPLEXITY = 10_000
_building = threading.Lock()


class Refused(Exception):
    def __init__(self, message, kind="invalid input", code="INVALID_INPUT", told=None):
        super().__init__(message)
        self.extensions = {"type": kind, "code": code, "userPresentableMessage": told or message}


class Broken(Refused):
    """The caller broke a documented rule."""


def missing(entity):
    return Refused(f"Entity not found: {entity}", told=f"Could not find referenced {entity}.")


@cache
def build():
    if not SCHEMA.exists():
        return None
    return graphql.build_schema(SCHEMA.read_text(), assume_valid=True, no_location=True)


def schema():
    with _building:
        return build()


class NoInternalFields(graphql.ValidationRule):
    def enter_field(self, node, *_):
        field = self.context.get_field_def()
        if field and (field.description or "").lower().startswith(("[internal]", "[alpha]")):
            self.report_error(graphql.GraphQLError(f"{node.name.value} is not for apps."))


@cache
def parsed(query):
    document = graphql.parse(query)
    rules = [*graphql.specified_rules, graphql.NoDeprecatedCustomRule, NoInternalFields]
    return document, graphql.validate(schema(), document, rules) if schema() else []


def arguments(node, variables):
    given = {
        a.name.value: graphql.value_from_ast_untyped(a.value, variables)
        for a in node.arguments or ()
    }
    return {name: value for name, value in given.items() if value is not graphql.Undefined}


def complexity(selections, variables):
    """As Linear counts: 0.1 a property and 1 an object, times the size of each page."""
    total = 0
    for node in selections.selections:
        if node.selection_set is None:
            total += 0.1
            continue
        inner = complexity(node.selection_set, variables)
        fields = [getattr(child, "name", None) for child in node.selection_set.selections]
        if any(name and name.value == "nodes" for name in fields):
            total += inner * (arguments(node, variables).get("first") or 50)
        else:
            total += inner + 1
    return total


def field(entity, name, given):
    value = entity[name]
    return value(**given) if callable(value) else value


def walk(entity, selections, variables):
    """Without the schema, nothing is validated."""
    if entity is None or selections is None:
        return entity
    if isinstance(entity, list):
        return [walk(item, selections, variables) for item in entity]
    found, asked = {}, {}
    for node in selections.selections:
        if isinstance(node, graphql.FieldNode):
            asked.setdefault((node.alias or node.name).value, []).append(node)
        elif node.type_condition.name.value == entity["__typename"]:
            found |= walk(entity, node.selection_set, variables)
    for name, (node, *again) in asked.items():
        # A field that is named twice gets what both ask for.
        inner = node.selection_set and graphql.SelectionSetNode(
            selections=[part for one in (node, *again) for part in one.selection_set.selections]
        )
        value = field(entity, node.name.value, arguments(node, variables))
        found[name] = walk(value, inner, variables)
    return found


def execute(root, query, variables):
    document, errors = parsed(query)
    if errors:
        raise Broken(errors[0].message, "graphql error", "GRAPHQL_VALIDATION_FAILED")
    [operation] = document.definitions
    if math.ceil(complexity(operation.selection_set, variables)) > MAX_COMPLEXITY:
        raise Broken("Query too complex")
    if schema() is None:
        return walk(root, operation.selection_set, variables)
    result = graphql.execute_sync(
        schema(),
        document,
        root,
        variable_values=variables,
        field_resolver=lambda entity, info, **given: field(entity, info.field_name, given),
    )
    for error in result.errors or ():
        cause = error.original_error
        raise cause if isinstance(cause, Refused) else Broken(f"{error.message} at {error.path}")
    return result.data


def check_payload(type_name, payload):
    """A webhook's payload has all that its type promises, and nothing else."""
    wanted = schema() and graphql.get_named_type(schema().type_map[type_name])
    if not isinstance(wanted, graphql.GraphQLObjectType):
        return
    assert payload.keys() <= wanted.fields.keys(), (type_name, payload.keys())
    for name, promised in wanted.fields.items():
        value = payload.get(name)
        assert value is not None or not graphql.is_non_null_type(promised.type), (type_name, name)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                check_payload(graphql.get_named_type(promised.type).name, item)


def matches(entity, conditions):
    for name, wanted in conditions.items():
        match name:
            case "or":
                is_met = any(matches(entity, choice) for choice in wanted)
            case "and":
                is_met = all(matches(entity, part) for part in wanted)
            case "containsIgnoreCase":
                is_met = wanted.lower() in entity.lower()
            case "null":
                is_met = (entity is None) == wanted
            case "eq":
                is_met = entity == wanted
            case "in":
                is_met = entity in wanted
            case "gt":
                is_met = entity[:23] > wanted[:23]
            case _:
                is_met = entity is not None and matches(field(entity, name, {}), wanted)
        if not is_met:
            return False
    return True


def connection(entities):
    """`entities` is a function that lists them, oldest first. Linear gives the newest first."""

    def page(first=50, after=None, filter=None, includeArchived=False):
        if not 0 < first <= 250:
            raise Broken("Argument Validation Error: first must be from 1 to 250")
        found = [entity for entity in reversed(entities()) if matches(entity, filter or {})]
        start = [entity["id"] for entity in found].index(after) + 1 if after else 0
        nodes = found[start : start + first]
        more = {"hasNextPage": start + first < len(found), "endCursor": nodes and nodes[-1]["id"]}
        return {"nodes": nodes, "pageInfo": more | {"endCursor": more["endCursor"] or None}}

    return page

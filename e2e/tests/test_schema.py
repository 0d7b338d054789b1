"""`backtrail schema` on what pydantic and zod really emit, changed in each classified way.

The schema crate's tests do the same with schemars.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model

from harness.mock_server import Json
from harness.repository import Repository

MARK: Json = {"x-attribution": True}
SLOT: Json = {"x-attribution-slot": {"binding": "source", "discriminator": "kind"}}


def model(config: ConfigDict | None = None, /, **fields: Any) -> Any:
    return create_model("Model", __config__=config, **fields)


def kind(name: Any, config: ConfigDict | None = None, /, **fields: Any) -> Any:
    return model(config, kind=Literal[name], **fields)


def slot(union: Any) -> Any:
    return model(text=(union, Field(json_schema_extra=SLOT)))


def part(text: Any) -> Any:
    return Annotated[kind("text", text=text) | kind("image", url=str), Field(discriminator="kind")]


CLOSED, MARKED = ConfigDict(extra="forbid"), ConfigDict(json_schema_extra=MARK)
SOURCE = kind("user") | kind("tool", MARKED)

ZOD = f"""
const z = require(process.argv[1]);
const [str, obj] = [z.string(), z.object];
const kind = (name, fields) => obj({{kind: z.literal(name), ...fields}});
const marked = (name) => kind(name).meta({json.dumps(MARK)});
const slot = (...members) => obj({{text: z.union(members).meta({json.dumps(SLOT)})}});
const part = (text) =>
    z.discriminatedUnion("kind", [kind("text", {{text}}), kind("image", {{url: str}})]);
const source = [kind("user"), marked("tool")];
const turn = (data) => {{
    const self = obj({{id: str, data, get replies() {{ return z.array(self); }}}});
    return z.toJSONSchema(self, {{io: "input", target: process.argv[2], reused: process.argv[3]}});
}};
"""

# Each body for pydantic, and for zod.
BODIES: dict[str, tuple[Any, str]] = {
    "empty": (model(), "obj({})"),
    "text": (model(text=str), "obj({text: str})"),
    "defaulted": (model(text=(str, "")), "obj({text: str.default('')})"),
    "nullable": (model(text=(str | None, None)), "obj({text: str.nullish()})"),
    "switch": (model(text=bool), "obj({text: z.boolean()})"),
    "short": (model(text=(str, Field(max_length=9))), "obj({text: str.max(9)})"),
    "closed": (model(CLOSED, text=str), "z.strictObject({text: str})"),
    "labelled": (
        model(CLOSED, text=str, label=(str, "")),
        "z.strictObject({text: str, label: str.optional()})",
    ),
    "texts": (dict[str, str], "z.record(str, str)"),
    "switches": (dict[str, bool], "z.record(str, z.boolean())"),
    "keyed": (
        dict[Annotated[str, StringConstraints(pattern="^a")], str],
        "z.looseRecord(str.regex(/^a/), str)",
    ),
    "pair": (tuple[str, str], "z.tuple([str, str])"),
    "triple": (tuple[str, str, str], "z.tuple([str, str, str])"),
    "short-pair": (
        Annotated[tuple[str, str], Field(json_schema_extra={"minItems": 1})],
        "z.tuple([str, str.optional()])",
    ),
    "two": (Literal["a", "b"], "z.enum(['a', 'b'])"),
    "three": (Literal["a", "b", "c"], "z.enum(['a', 'b', 'c'])"),
    "part": (part(str), "part(str)"),
    "switch-part": (part(bool), "part(z.boolean())"),
    "v1": (model(version=Literal[1]), "obj({version: z.literal(1)})"),
    "v1-v2": (
        model(version=Literal[1]) | model(version=Literal[2]),
        "z.union([1, 2].map((version) => obj({version: z.literal(version)})))",
    ),
    "no-slot": (model(text=SOURCE), "obj({text: z.union(source)})"),
    "slot": (slot(SOURCE), "slot(...source)"),
    "bot": (slot(SOURCE | kind("bot", MARKED)), "slot(...source, marked('bot'))"),
    "admin": (slot(SOURCE | kind("admin")), "slot(...source, kind('admin'))"),
}

# A path below the body, a kind, and `!` if it needs review.
CHANGES = {
    ("empty", "nullable"): [".text optional-property-added"],
    ("closed", "labelled"): [".label optional-property-added!"],
    ("empty", "text"): [".text required-property-added!"],
    ("text", "empty"): [".text property-removed!"],
    ("text", "defaulted"): [".text property-made-optional"],
    ("defaulted", "text"): [".text property-made-required!"],
    ("text", "nullable"): [".text property-made-optional", ".text type-changed!"],
    ("text", "switch"): [".text type-changed!"],
    ("text", "short"): [".text constraint-changed!"],
    ("text", "closed"): [" index-signature-changed!"],
    ("texts", "keyed"): [" index-signature-changed!"],
    ("texts", "switches"): ["[*] type-changed!"],
    ("pair", "triple"): [" tuple-length-changed!"],
    ("pair", "short-pair"): ["[1] tuple-element-cardinality-changed!"],
    ("two", "three"): [" union-variants-changed!"],
    ("part", "switch-part"): ['[kind="text"].text type-changed!'],
    ("v1", "v1-v2"): ["[version=2] payload-version-added"],
    ("slot", "bot"): ['.text[kind="bot"] attribution-kind-added'],
    ("slot", "admin"): [".text union-variants-changed!"],
    ("no-slot", "bot"): [".text source-policy-changed!"],
}


def from_pydantic(_: Repository) -> dict[str, Json]:
    def turn(body: Any) -> Json:
        class Turn(BaseModel):
            id: str
            data: body
            replies: list["Turn"]

        return Turn.model_json_schema()

    return {name: turn(body) for name, (body, _) in BODIES.items()}


def from_zod(repo: Repository, draft: str = "draft-2020-12", reused: str = "inline") -> Json:
    tools = Path(os.environ["BACKTRAIL_TEST_AGENTS"])
    bodies = ", ".join(f"'{name}': turn({body})" for name, (_, body) in BODIES.items())
    script = f"{ZOD}console.log(JSON.stringify({{{bodies}}}));"
    done = repo.run(tools / "node", "-e", script, tools / "zod/node_modules/zod", draft, reused)
    schemas: Json = json.loads(done.stdout)
    return schemas


def write_roots(repo: Repository, roots: dict[str, Json]) -> None:
    settings = {key: {"body": "data"} for key in roots}
    repo.write("schemas/config.json", json.dumps({"roots": settings}))
    for key, schema in roots.items():
        repo.write(f"schemas/roots/{key}.json", json.dumps(schema))


def digests(repo: Repository, roots: dict[str, Json]) -> dict[str, str]:
    write_roots(repo, roots)
    repo.backtrail("schema", "generate")
    inventory = json.loads((repo.path / "schemas/inventory.json").read_text())
    return {root["key"]: root["digest"] for root in inventory["roots"]}


@pytest.mark.parametrize("emit", [from_pydantic, from_zod])
def test_each_change_is_classified(
    unrecorded: Repository, emit: Callable[[Repository], dict[str, Json]]
) -> None:
    repo, schemas = unrecorded, emit(unrecorded)
    prose = {"summary": "Types.", "compatibility": "Nothing is stored.", "verification": "None."}
    repo.write("prose.json", json.dumps({"en": prose}))
    write_roots(repo, {f"{old}.{new}": schemas[old] for old, new in CHANGES})
    repo.backtrail("schema", "baseline", "2026-01-10-initial", "--prose", "prose.json")
    repo.backtrail("schema", "check")

    write_roots(repo, {f"{old}.{new}": schemas[new] for old, new in CHANGES})
    found: dict[tuple[str, ...], list[str]] = {}
    for change in repo.json("schema", "check", status=1)["changes"]:
        path, flag = change["path"], "!" * change["requiresCompatibilityReview"]
        if path.startswith(".replies[].data"):
            assert flag, "a reply is outside the body, so there every change needs review"
        else:
            item = f"{path.removeprefix('.data')} {change['kind']}{flag}"
            found.setdefault(tuple(change["root"].split(".")), []).append(item)
    assert {pair: list(dict.fromkeys(items)) for pair, items in found.items()} == CHANGES

    record = ["schema", "record", "2026-03-02-everything", "--prose", "prose.json"]
    assert repo.json(*record, status=1)["code"] == "decision-required"
    repo.backtrail(*record, "--decision", "same-version")
    repo.backtrail("schema", "check")


def test_the_digest_is_of_the_type_and_not_of_how_it_is_written(unrecorded: Repository) -> None:
    zod = digests(unrecorded, from_zod(unrecorded))
    assert len(set(zod.values())) == len(BODIES)
    assert digests(unrecorded, from_zod(unrecorded, "draft-07", "ref")) == zod
    assert digests(unrecorded, from_pydantic(unrecorded)) == zod

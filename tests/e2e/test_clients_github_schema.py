"""What the gateway takes for granted of GitHub's GraphQL API, held against GitHub's published schema."""
import json
import re

import pytest

from clients import slow
from lab import CLIENTS
from lab.network import CHECKOUT

pytestmark = slow
SOURCE = (CHECKOUT / "gateway/inspect/github.c").read_text()


def words(table):
    return set(re.findall(r"\w+", re.search(rf"{table}\[\] =(.*?);", SOURCE, re.DOTALL)[1]))


def named(kind):
    return kind["name"] or named(kind["ofType"])


@pytest.fixture
def types(lab):
    schema = json.loads((CLIENTS / "node_modules/@octokit/graphql-schema/schema.json").read_text())["__schema"]
    return {kind["name"]: kind for kind in schema["types"]}


@pytest.fixture
def mutations(lab, types):
    listed = re.findall(r"\w+", lab.lychgate("presets", "github=acme/app").check().stdout)
    found = [field for field in types["Mutation"]["fields"] if field["name"] in listed]
    assert len(found) > 10
    return found


def test_every_id_that_an_allowed_mutation_takes_is_named_like_one(types, mutations):
    def ids(inputs):
        for item in inputs:
            kind = types[named(item["type"])]
            yield from [item["name"]] if kind["name"] == "ID" else ids(kind["inputFields"] or [])

    names = {name for mutation in mutations for name in ids(mutation["args"])}
    assert "subjectId" in names
    assert [name for name in names if not re.fullmatch("ids?|.*Ids?", name)] == []


def test_no_inner_link_leads_to_an_account_or_a_repository(types, mutations):
    links, reached = words("inner_links"), set()

    def follow(name):
        if name in reached:
            return
        reached.add(name)
        kind = types[name]
        for field in kind["fields"] or []:
            if field["name"] in links:
                assert named(field["type"]) != "Repository", f"{name}.{field['name']}"
                follow(named(field["type"]))
        for possible in kind["possibleTypes"] or []:
            follow(possible["name"])

    for start in ["Repository", "RepositoryNode", *(named(mutation["type"]) for mutation in mutations)]:
        follow(start)
    assert "CheckRun" in reached
    assert reached & {"User", "Organization", "Team", "Enterprise", "Gist", "ProjectV2"} == set()

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from podtailor.write.yaml_edit import APPEND, REMOVE, EditError, edit_text, load_documents

CASES = {
    "plain": ("a: 1Gi  # why\n", "a", "2Gi", "a: 2Gi  # why\n"),
    "single quotes": ("a: '1Gi'\n", "a", "2Gi", "a: '2Gi'\n"),
    "double quotes": ('a: "1Gi"\n', "a", "2Gi", 'a: "2Gi"\n'),
    "a number stays one": ("a: 1\n", "a", "2", "a: 2\n"),
    "text stays text": ("a: 500m\n", "a", "2", 'a: "2"\n'),
    "markup is quoted": ("a: b\n", "a", "x: [y]\n# z", 'a: "x: [y]\\n# z"\n'),
    "tag": ("a: !!str 1Gi\n", "a", "2Gi", "a: !!str 2Gi\n"),
    "null": ("a:\nb: 1\n", "a", "2Gi", "a: 2Gi\nb: 1\n"),
    "null to block": ("a: ~ # why\nb: 1\n", "a.c", "x", "a: # why\n  c: x\nb: 1\n"),
    "empty to block": ("a: {}\n  # c: y\n", "a.c", "x", "a:\n  c: x\n  # c: y\n"),
    "own indentation": ("a:\n    b: 1\n", "a.c.d", "x", "a:\n    b: 1\n    c:\n        d: x\n"),
    "after what is commented out": ("a:\n# - b\n", "c", "x", "a:\n# - b\nc: x\n"),
    "before the next one's comment": ("a:\n  b:\n    # c\n  # d\n", "a.e", "x", "a:\n  b:\n    # c\n  e: x\n  # d\n"),
    "flow": ("a: {b: 1}\n", "a.c.d", "x", "a: {b: 1, c: {d: x}}\n"),
    "no last line end": ("a: 1", "b", "x", "a: 1\nb: x"),
    "after a block scalar": ("a: |\n  t\n", "b", "x", "a: |\n  t\nb: x\n"),
    "kept blank lines": ("a: |+\n  t\n\n", "b", "x", "b: x\na: |+\n  t\n\n"),
    "block scalar with no line end": ("a: |\n  t", "b", "x", "b: x\na: |\n  t"),
    "empty file": ("", "a.b", "x", "a:\n  b: x\n"),
    "only comments": ("# none", "a", "x", "# none\na: x\n"),
    "null root": ("# none\nnull\n", "a", "x", "# none\na: x\n"),
    "empty root": ("{}\n", "a", "x", "\na: x\n"),
    "wide characters": ("\ufeffé: 😀\na: 1Gi\n", "a", "2Gi", "\ufeffé: 😀\na: 2Gi\n"),
    "the last of two keys": ("a: x\na: y1\n", "a", "z", "a: x\na: z\n"),
    "json": (
        '{\n\t"a": {\n\t\t"b": 1\n\t}\n}\n',
        "c.d",
        "x",
        '{\n\t"a": {\n\t\t"b": 1\n\t},\n\t"c": {\n\t\t"d": "x"\n\t}\n}\n',
    ),
    "remove": ("a:\n  b: 1\n  c: 2 # why\nd: 3\n", "a.c", REMOVE, "a:\n  b: 1\n  # why\nd: 3\n"),
    "remove the last": ("r:\n  a:\n    b: 1\nd: 3\n", "r.a.b", REMOVE, "r: {}\nd: 3\n"),
    "remove in flow": ("a: {b: 1, c: 2}\n", "a.b", REMOVE, "a: {c: 2}\n"),
    "an alias": ("a: &s {m: 1Gi}\nb: *s\n", "b.m", "2Gi", "a: &s {m: 1Gi}\nb:\n  m: 2Gi\n"),
    "an anchor": ("a: &s {m: 1Gi}\nb: *s\n", "a.m", "2Gi", "a: &s {m: 2Gi}\nb:\n  m: 1Gi\n"),
    "a scalar anchor": ("a: &s 1Gi\nb: *s # why\n", "a", "2Gi", "a: &s 2Gi\nb: 1Gi # why\n"),
    "a merge": ("a: &s {m: 1Gi}\nb:\n  <<: *s\n", "b.m", "2Gi", "a: &s {m: 1Gi}\nb:\n  <<: *s\n  m: 2Gi\n"),
    "a merged anchor": ("a: &s {k: 1}\nb:\n  <<: *s\n", "a.m", "x", "a: &s {k: 1, m: x}\nb:\n  <<: {k: 1}\n"),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "path", "value", "after"), CASES.values(), ids=CASES)
def test_an_edit(before, path, value, after, newline):
    newline = newline if "\n" in before else "\n"
    edited = edit_text(before.replace("\n", newline), [((0, *path.split(".")), value)])
    assert edited == after.replace("\n", newline)


def test_an_anchor_stays_shared_if_all_its_users_change_alike():
    edits = [((0, key, "m"), "2Gi") for key in "ab"]
    assert edit_text("a: &s {m: 1Gi}\nb: *s\n", edits) == "a: &s {m: 2Gi}\nb: *s\n"


def test_an_anchor_in_use_is_not_removed():
    with pytest.raises(EditError):
        edit_text("a:\n  b: &s 1\n  c: 2\nd: *s\n", [((0, "a", "b"), REMOVE)])


@pytest.mark.parametrize("indent", ["", "  "])
def test_an_inline_patch_is_edited_and_another_added(indent):
    def patches(*lines):
        return "patches:\n" + "".join(f"{indent}{line}\n" for line in lines) + "z: 1\n"

    edits = [((0, "patches", 0, "patch", 0, "a"), "2Gi"), ((0, "patches", APPEND), {"patch": "c: 1\nd: 2\n"})]
    edited = edit_text(patches("- patch: |-", "    a: 1Gi # why", "    b: 1"), edits)
    assert edited == patches("- patch: |-", "    a: 2Gi # why", "    b: 1", "- patch: |", "    c: 1", "    d: 2")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: 1\nb: 2", "a: 1\nb: 2\npatches:\n  {}\n"),
        ("a: 1\npatches: []", "a: 1\npatches:\n  {}\n"),
        ("patches:\n  - patch: |-\n      a: 1", "patches:\n  - patch: |-\n      a: 1\n  {}\n"),
        ("patches:\n  - patch: |\n      a: 1", "patches:\n  - patch: |-\n      a: 1\n  {}\n"),
        ("patches:\n  - path: a\n        \nz: 1\n", "patches:\n  - path: a\n        \n  {}\nz: 1\n"),
        ("patches: []\n      # kept\n", "patches:\n      # kept\n  {}\n"),
    ],
    ids=["no line end", "empty list", "stripped patch", "patch", "spaces", "indented comment"],
)
def test_an_inline_patch_is_added_whatever_follows_it(before, after, newline):
    edited = edit_text(before.replace("\n", newline), [((0, "patches", APPEND), {"patch": "c: 1\nd: 2\n"})])
    assert edited == after.format("- patch: |\n      c: 1\n      d: 2").replace("\n", newline)


TEXTS = ["100m", "1Gi", "é😀", "a # b", "k: v", "two\nlines\n", "x " * 50 + "y"]
VALUES = st.recursive(
    st.sampled_from([*TEXTS, 1, None]),
    lambda inner: st.dictionaries(st.sampled_from("abcd"), inner, max_size=3) | st.lists(inner, max_size=2),
    max_leaves=5,
)


@st.composite
def styled(draw):
    """A document in some style, with a container that has the line `memory: 64Mi` or lacks `resources`."""
    resources = draw(st.sampled_from([None, {}, {"limits": {"memory": "64Mi"}}, {"limits": {"cpu": "100m"}}]))
    fields = [("name", "app"), ("args", draw(VALUES)), *([] if resources is None else [("resources", resources)])]
    data = {"before": draw(VALUES), "containers": [dict(draw(st.permutations(fields)))], "after": draw(VALUES)}
    indent = draw(st.sampled_from([2, 3, 4]))
    if draw(st.integers(0, 4)) == 0:
        return data, json.dumps(data, indent=indent, ensure_ascii=False) + "\n"
    flow, quote = draw(st.sampled_from([False, False, None, True])), draw(st.sampled_from([None, None, "'", '"', "|"]))
    options = {"default_flow_style": flow, "default_style": quote, "indent": indent, "allow_unicode": True}
    text = yaml.safe_dump(json.loads(json.dumps(data)), sort_keys=False, **options)
    lines = text.splitlines(keepends=True)
    for index in draw(st.lists(st.integers(0, len(lines) - 1), max_size=3)):
        line = draw(st.sampled_from(["# note\n{}\n", "{}  # note\n", "\n{}\n", "{} \n"])).format(lines[index][:-1])
        if load_documents("".join([*lines[:index], line, *lines[index + 1 :]])) == [data]:
            lines[index] = line
    return data, "".join(lines)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(styled(), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\ufeff"]))
def test_only_the_intended_lines_change(document, newline, bom):
    data, body = document
    head, tail = bom + "# head\nother: {memory: 64Mi}\n---\n", "---\nmemory: 64Mi"
    before = (head + body + tail).replace("\n", newline)
    path = (1, "containers", 0, "resources", "limits", "memory")

    after = edit_text(before, [(path, "1Ti")])

    limits = data["containers"][0].setdefault("resources", {}).setdefault("limits", {})
    replaced, limits["memory"] = "memory" in limits, "1Ti"
    assert list(yaml.safe_load_all(after)) == [{"other": {"memory": "64Mi"}}, data, {"memory": "64Mi"}]
    assert edit_text(after, [(path, "1Ti")]) == after
    if replaced:
        assert after == (head + body.replace("64Mi", "1Ti") + tail).replace("\n", newline)
        return
    assert after.count("\n") == after.count(newline)
    old, new = before.split(newline), after.split(newline)
    rest = iter(new)
    touched = [line for line in old if "resources" in line or line.rstrip().removesuffix("# note").strip() == "{}"]
    # Each old line is there still, in order: as it was, or in flow style with the new entry put into it.
    for line in (line for line in old if line not in touched):
        assert any(other == line or (("{" in body) and _is_subsequence(line, other)) for other in rest)
    assert len(new) - len(old) <= 5
    assert after.count("# note") == before.count("# note")


def _is_subsequence(short, long):
    rest = iter(long)
    return all(character in rest for character in short)

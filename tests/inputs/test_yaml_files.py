import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.errors import InputError
from capsim.inputs.yaml_files import MAX_BYTES, MAX_DEPTH, parse_documents, parse_yaml, read_yaml
from tests.scenario.seeded import SEEDED

DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**17), 10**17) | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(codec="utf-8")),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc<: #"), inner),
    max_leaves=10,
)  # fmt: skip


@SEEDED
@given(DATA)
@pytest.mark.slow
def test_json_and_yaml_read_back(value):
    assert parse_yaml(json.dumps([value]), "text") == [value]
    text = yaml.safe_dump([value])
    assert parse_yaml(text, "text") == yaml.safe_load(text)


@settings(SEEDED, max_examples=500)
@given(st.lists(st.sampled_from([*"[]{},:-?|>'\"#\n\t a1\0", "&a ", "*a", "<<: ", "---\n", "!!int ", "!x ", ": "])))
@pytest.mark.slow
def test_any_text_gives_plain_data_or_an_input_error(pieces):
    try:
        documents = parse_documents("".join(pieces), "text")
    except InputError:
        return
    assert json.loads(json.dumps(documents)) == documents


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e3", 1000.0),
        ("2015-03-31", "2015-03-31"),
        ("2015-03-31 03:00:00", "2015-03-31 03:00:00"),
        ("12:30", "12:30"),
        ("no", "no"),
        ("=", "="),
        ("010", 10),
        ("'10'", "10"),
        ("!!str 10", "10"),
        ("False", False),
        ("~", None),
        ("9" * 5000, "9" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_scalars_hold_no_surprises(text, value):
    parsed = parse_yaml(f"key: {text}", "text")["key"]
    assert (parsed, type(parsed)) == (value, type(value))


def test_merges_prefer_own_keys_then_earlier_bases():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}"
    assert parse_yaml(text, "text")["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_read_alike(tmp_path, encoding, line_end):
    path = tmp_path / "file.yaml"
    path.write_bytes(f"name: café{line_end}load:{line_end}\u00a0 a: 1{line_end}".encode(encoding))
    assert read_yaml(path) == {"name": "café", "load": {"a": 1}}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(MAX_DEPTH + 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("a:\n\tb: 1", "line 2: it is indented with a tab", id="tab"),
        pytest.param("a: 1\nb: 2\na: 3", "line 3: the key 'a' appears twice", id="duplicate key"),
        pytest.param("kind: A\nkind: B", "Put `---` between objects", id="files joined without a separator"),
        pytest.param("a: 1\n---\nb: 2", "holds 2 YAML documents", id="two documents"),
        pytest.param("a: [1", "not valid YAML", id="open bracket"),
        pytest.param("name: {{ .Values.name }}", "Helm template", id="helm value"),
        pytest.param("{{- if .Values.hpa }}\nkind: A\n{{- end }}", "Helm template", id="helm condition"),
        pytest.param("a: !!python/name:os.getcwd", "tag .* is not supported", id="python tag"),
        pytest.param("a: &a [*a]", "no finished anchor", id="cycle"),
        pytest.param(BOMB, "limit of 500,000 values", id="alias bomb"),
        pytest.param(f"a: &a [{'x' * 100_000}]\nb: [{'*a, ' * 100}]", "limit of 10 MB of text", id="text bomb"),
        pytest.param('{\n  // why\n  "a": 1\n}', "JSON has no comments", id="json comment"),
        pytest.param("[" * 100_000, "limit of 100 levels", id="deep"),
        pytest.param(TOWER, "limit of 100 levels", id="deep through aliases"),
        pytest.param("#" * (MAX_BYTES + 1), "limit of 10 MB", id="large"),
        pytest.param("a: 1\nname: caf\xe9", "line 2: this is not UTF-8", id="latin-1"),
        pytest.param("a: b\x01", "control characters", id="binary"),
    ],
)
def test_bad_files_are_refused_with_their_cause(tmp_path, content, message):
    path = tmp_path / "file.yaml"
    path.write_bytes(content.encode("latin-1"))
    with pytest.raises(InputError, match=message):
        read_yaml(path)


def test_an_alias_is_only_as_deep_as_what_it_stands_for():
    def nested(text, levels):
        return "[" * levels + text + "]" * levels

    anchors = f"deep: {nested('x', 90)}\nflat: &flat [x]\n"
    assert parse_yaml(f"{anchors}last: {nested('*flat', MAX_DEPTH - 2)}", "text")["flat"] == ["x"]
    with pytest.raises(InputError, match="limit of 100 levels"):
        parse_yaml(f"{anchors}last: {nested('*flat', MAX_DEPTH - 1)}", "text")


def test_a_key_repeated_with_the_same_value_is_harmless():
    assert parse_yaml("app: web\napp: web", "text") == {"app": "web"}

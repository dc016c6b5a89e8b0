"""Files that are damaged, too large, or that point outside their folder."""

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.helper import make_node
from onnx_graphs import IDS, WORDS, close, graph, run

import nerode
from nerode import InputError


def test_external_data_is_read_only_from_inside_the_folder(tmp_path):
    whole, path = graph(tmp_path / "whole.onnx"), tmp_path / "inner" / "m.onnx"
    path.parent.mkdir()
    options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(onnx.load(whole), path, **options)

    close(nerode.load(path, "abc").logits(WORDS), run(whole, ids=IDS)[0])
    (path.parent / "m.data").rename(tmp_path / "m.data")
    with pytest.raises(InputError, match=r"'m\.data', which is missing"):
        nerode.load(path)
    (path.parent / "m.data").symlink_to(tmp_path / "m.data")
    with pytest.raises(InputError, match="leads out of the model's folder"):
        nerode.load(path)
    path.write_bytes(path.read_bytes().replace(b"m.data", b"../m.d"))
    with pytest.raises(InputError, match="leads out of the model's folder"):
        nerode.load(path)


def test_huge_sizes_are_refused_before_anything_is_allocated(tmp_path):
    grown = make_node("ConstantOfShape", ["size"], ["huge"])
    path = graph(
        tmp_path / "m.onnx",
        grown,
        make_node("Add", ["h", "huge"], ["y"]),
        constants={"size": [2**20, 2**20]},
    )
    with pytest.raises(InputError, match=r"cannot compute 'huge' .*ConstantOfShape"):
        nerode.load(path)

    model = onnx.load(path)
    model.graph.initializer[0].dims[0] = 2**40
    onnx.save(model, path)
    with pytest.raises(InputError, match="which is the limit"):
        nerode.load(path)


@settings(max_examples=30)
@given(st.data())
def test_a_damaged_file_loads_or_is_refused_but_never_crashes(tmp_path_factory, data):
    path = graph(tmp_path_factory.getbasetemp() / "damaged.onnx")
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at] = data.draw(st.integers(0, 255))
    path.write_bytes(content[:at] if data.draw(st.integers(0, 4)) == 4 else content)

    try:
        assert nerode.load(path, "abc").logits(["ab"]).shape[0] == 1
    except InputError as error:
        assert str(path) in str(error)

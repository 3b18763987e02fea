"""Manifests, sources and launches, with no device."""

import pytest
import yaml

from reducelab.catalogue.launch import Limits, Local, Shape
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.sources import read_source
from reducelab.catalogue.variants import Catalogue, builtin, load_folder
from reducelab.errors import Unsupported, UserError
from reducelab.ops import OPS
from reducelab.ops.problem import Problem

GPU = Limits(cpu=False, units=10, max_block=1024, local_bytes=48 * 1024)


def test_a_ladder_is_launched_on_its_own_partials_until_one_is_left():
    variant = builtin("sum", "sequential")["opencl"]
    plan = plan_launch(variant, Problem("sum", "float16", 256**2 + 1), GPU)
    assert [launch.grid for launch in plan.launches] == [(257,), (2,), (1,)]
    assert [launch.args for launch in plan.launches] == [
        ("x", 256**2 + 1, "partials257", Local(1024)),
        ("partials257", 257, "partials2", Local(1024)),
        ("partials2", 2, "out", Local(1024)),
    ]
    read_as = [dict(launch.build.defines)["RL_VALUE"] for launch in plan.launches]
    assert read_as == ["RL_FLOAT16", "RL_FLOAT32", "RL_FLOAT32"]


def test_the_grid_follows_a_changed_block():
    variant, problem = builtin("sum", "atomic")["cuda"], Problem("sum", "float32", 1000 * 1024)
    plan = plan_launch(variant, problem, GPU, Shape(block=1024))
    assert (plan.grid, plan.block) == (1000, 1024)


@pytest.mark.parametrize(
    ("variant", "problem", "message"),
    [
        (("sum", "wide"), Problem("sum", "float64", 9), "takes only"),
        (("sum", "two_pass"), Problem("sum", "float64", 9), "lacks cl_khr_fp64"),
        (("sum", "warp_shuffle"), Problem("sum", "float32", 9), "lacks cl_khr_subgroups"),
        (
            ("scatter", "block_copy"),
            Problem("scatter", "float32", 9, 2**20, "int32"),
            "local memory",
        ),
    ],
)
def test_what_a_device_cannot_do_has_a_reason(variant, problem, message):
    with pytest.raises(Unsupported, match=message):
        plan_launch(builtin(*variant)["opencl"], problem, GPU)


def test_each_faulty_variant_says_so_and_names_a_cure_on_the_same_backends():
    catalogue = Catalogue()
    variants = [
        v for op in OPS for name in catalogue.names(op) for v in catalogue.get(op, name).values()
    ]
    faulty = [variant for variant in variants if variant.role == "faulty"]
    assert len(faulty) > 10
    for variant in faulty:
        assert catalogue.get(variant.op, variant.manifest["cure"])[variant.backend].role == "kernel"
        if variant.name != "grid_rounded_down":  # its kernel is sound; its launch is not
            assert variant.file.read_text().startswith("// FAULTY ON PURPOSE")


def folder(tmp_path, **manifest):
    (tmp_path / "kernel.cl").write_text('#include "part.h"\n')
    stages = [{"kernel": "k", "args": ["x", "out"]}]
    (tmp_path / "kernel.yaml").write_text(
        yaml.safe_dump({"about": "a", "op": "sum", "stages": stages} | manifest)
    )
    return tmp_path


def test_the_source_hash_follows_headers_and_launches_but_not_prose(tmp_path):
    def source_hash(header, **manifest):
        (tmp_path / "part.h").write_text(header)
        return load_folder(folder(tmp_path, **manifest))["opencl"].source_hash

    assert source_hash("a") == source_hash("a", about="b")
    assert len({source_hash("a"), source_hash("b"), source_hash("a", block=2)}) == 3


@pytest.mark.parametrize(
    ("manifest", "message"),
    [({"blok": 1}, "unknown key 'blok'. Did you mean 'block'"), ({"like": "."}, "`like` itself")],
)
def test_a_mistake_in_a_manifest_is_named(tmp_path, manifest, message):
    with pytest.raises(UserError, match=message):
        load_folder(folder(tmp_path, **manifest))


def test_pasted_headers_keep_their_line_numbers(tmp_path):
    (tmp_path / "a.h").write_text('#include "k.cl"\nint a;')
    (tmp_path / "k.cl").write_text('// one\n#include "a.h"\nint three;')
    text = read_source(tmp_path / "k.cl").text
    assert '#line 1 "a.h"\n\nint a;\n#line 3 "k.cl"\nint three;' in text


def test_a_formula_may_take_the_root_of_a_long_axis():
    problem = Problem("axis_sum", "float32", 3 * 5000011, extents=(5000011, 3), axis=0)
    assert plan_launch(builtin("axis_sum", "split")["cuda"], problem, GPU).launches

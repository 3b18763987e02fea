"""The user's folders stay out of the tables."""

import json

import pytest

from reducelab.sweep import collect
from reducelab.tables.privacy import without_folders
from reducelab.tables.store import read_table


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("data: [/home/ann/run/x.npy, ~/y/z.npy]", "data: [x.npy, z.npy]"),
        ("-I/home/ann/include -O2", "-Iinclude -O2"),
        ("-I/home/ann -I /Users/ann", "-I~ -I ~"),
        ("-I~/lib -L~ann/lib64 -isystem/scratch/ann/cub", "-Ilib -Llib64 -isystemcub"),
        ("--include-path=/scratch/ann/cub", "--include-path=cub"),
        ('error:/scratch/ann/k.cl:3: no "/home/ann/k.h"', 'error:k.cl:3: no "k.h"'),
        ("file:///scratch/ann/k.cl", "file://k.cl"),
    ],
)
def test_local_folders_are_cut(text, shared):
    assert without_folders(text) == shared


@pytest.mark.parametrize(
    "text",
    [
        "n / block, GB/s, kernels/sum/tuned",
        "see https://example.org/home/b/c",
        "model.safetensors:/encoder/layer.0/weight",
        "x = ~mask / 2",
    ],
)
def test_nothing_else_is_cut(text):
    assert without_folders(text) == text


def test_a_sweep_writes_no_folder_into_its_tables(tmp_path):
    row = {"flags": "-DN=4 -I/scratch/ann/include", "reason": "~/ann/k.cl:3: error, in -I/ann/x"}
    (tmp_path / "rows.json").write_text(json.dumps({"timings": [row]}))
    collect.run(collect.Collection("", "", [], []), tmp_path, [tmp_path / "rows.json"])
    (stored,) = read_table("timings", tmp_path / "timings.parquet").to_pylist()
    assert (stored["flags"], stored["reason"]) == ("-DN=4 -Iinclude", "k.cl:3: error, in -Ix")

"""The user's folders stay out of the tables."""

import pytest

from reducelab.layout import ROOT
from reducelab.tables.privacy import shareable, without_folders
from reducelab.tables.store import from_rows


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("data: [/home/ann/run/x.npy, ~/y/z.npy]", "data: [x.npy, z.npy]"),
        ("-I/home/ann/include -O2", "-I... -O2"),
        ("-I/home/ann -I /Users/ann", "-I... -I ..."),
        ("-I~/lib -L~ann/lib64 -isystem/scratch/ann/cub", "-I... -L... -isystem..."),
        ("--include-path=/scratch/ann/cub", "--include-path=..."),
        ('-I "/some/Acme Secret/inc" -DN=4', '-I "..." -DN=4'),
        ("-I'/some/Acme Secret' '-I/some/Acme Secret'", "-I'...' '-I...'"),
        ("-I /some/Acme Secret/inc -DHALF=n/2", "-I ... -DHALF=n/2"),
        ("[-I/some/Acme, Inc/x, -O2]", "[-I..., -O2]"),
        ("-I/some/Acme Secret -O2", "-I... -O2"),
        (r"-I/some/Acme\ Secret -include/some/Acme\ Secret/a.h", "-I... -includea.h"),
        ("cannot write in /home/ann", "cannot write in ~"),
        ('error:/scratch/ann/k.cl:3: no "/home/ann/k.h"', 'error:k.cl:3: no "k.h"'),
        ("In file included from /some/Acme, Inc. (old)/k.h:1:", "In file included from k.h:1:"),
        ("/some/Acme v1.x Secret/k.cuh(3): error: a/b", "k.cuh(3): error: a/b"),
        ("/a/Ann's files/k.c: In function 'f':", "k.c: In function 'f':"),
        ("no such file: '/some/Acme, Inc/x.npy'", "no such file: 'x.npy'"),
        ("/some/Acme - Secret/x.npy gave 3 GB/s", "x.npy gave 3 GB/s"),
        ("from /a/b to /c/Acme Secret/k.h:3", "from b to k.h:3"),
        ("file:///scratch/ann/k.cl", "file://k.cl"),
    ],
)
def test_local_folders_are_cut(text, shared):
    assert without_folders(text) == without_folders(shared) == shared


@pytest.mark.parametrize(
    "text",
    [
        "n / block, GB/s, kernels/sum/tuned -Iinclude",
        "see https://example.org/home/b/c",
        "model.safetensors:/encoder/layer.0/weight",
        "x = ~mask / 2",
    ],
)
def test_nothing_else_is_cut(text):
    assert without_folders(text) == text


def shared_sources(files):
    table = shareable(from_rows("variants", [{"sources": files}, {}]))
    return dict(table["sources"][0].as_py())


@pytest.mark.parametrize(
    ("name", "text", "shared"),
    [
        ("k.cl", '#include "/some/Acme Secret/a.h"\n', '#include "a.h"\n'),
        ("k.cu", "# include </some/Acme Secret/a.h>", "# include <a.h>"),
        ("k.c", '#define H "/ann/a.h"\nx = n /a/b;', '#define H "a.h"\nx = n /a/b;'),
        ("k.c", "/*a/b*/ // from /home/ann/old/k.c", "/*a/b*/ // from k.c"),
        ("k.py", "f('/ann/x.so', n //a/b)  # /ann/y", "f('x.so', n //a/b)  # y"),
        ("k.yaml", "flags: [-I/ann/inc]\nlike: /ann/k", "flags: [-I...]\nlike: k"),
    ],
)
def test_a_source_loses_its_folders_and_keeps_its_code(name, text, shared):
    assert shared_sources({f"/some/Acme Secret/{name}": text}) == {name: shared}


def test_the_shipped_kernels_are_shown_as_they_are():
    kinds = (".cu", ".cuh", ".cl", ".c", ".h", ".py", ".yaml")
    files = (file for file in (ROOT / "kernels").rglob("*") if file.suffix in kinds)
    texts = {str(file.relative_to(ROOT)): file.read_text() for file in files}
    assert len(texts) > 50 and shared_sources(texts) == texts


def test_every_table_is_cleaned_and_keeps_its_schema(results):
    path = '"/some/Acme Secret/a.h"'
    made = results(1, sizes=[1024]).edit("devices", {}, reason=path, command=path, config=path)
    made.edit("variants", {}, about=path, sources={"k.c": path})
    made.edit("timings", {"variant": "tuned"}, reason=path, flags=path, dataset=path)
    for table in made.tables().values():
        cleaned = shareable(table)
        assert cleaned.schema.equals(table.schema, check_metadata=True)
        assert "Acme" not in repr(cleaned.to_pylist())

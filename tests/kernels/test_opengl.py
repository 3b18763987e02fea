"""Blending against a serial loop, and the OpenGL device under it."""

import time
from dataclasses import replace

import numpy as np
import pytest

import reducelab as api
from reducelab.backends import list_devices, machine, open_device
from reducelab.backends.opengl import discovery, egl
from reducelab.backends.operation import Request, make_operation
from reducelab.catalogue.variants import builtin, load_folder
from reducelab.errors import CompileError, Unsupported
from reducelab.measure.memory import GuardedMemory
from reducelab.measure.timer import Timer
from reducelab.ops.inputs import Input
from reducelab.ops.problem import Problem
from running import opened, prepare, reducelab, total, usable


def serial(op, arrays, bins=None):
    return prepare(opened("host", 0), op, "serial", arrays, bins).run().tobytes()


def guarded(device, data):
    """As the sweep runs it: between margins, twice, and with the input read back."""
    memory = GuardedMemory(device)
    with memory.checked():
        inputs, input_hash = memory.upload(data)
        variant = builtin(data.op, "blend")["opengl"]
        request = Request(device, variant, data.problem, inputs, allocator=memory.allocate)
        operation = make_operation(request)
        results = {operation.run().tobytes() for _ in range(2)}
        memory.check_input(data, inputs, input_hash)
    return results


@pytest.mark.parametrize("n", [0, 1, 1000, 2**17 + 3])
@pytest.mark.parametrize("dataset", ["normal", "uniform"])
def test_a_blended_sum_has_the_bits_of_a_serial_loop(opengl_device, dataset, n):
    data = Input("sum", dataset, "float32", n)
    assert guarded(opengl_device, data) == {serial("sum", data.arrays())}


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
@pytest.mark.parametrize("bins", [1, 3, 1000, 4096, 4097, 3 * 4096, 2**20 + 5])
def test_every_blended_bin_has_the_bits_of_a_serial_loop(opengl_device, bins, index_dtype):
    for n in (0, 30011):
        data = Input("scatter", "normal", "float32", n, bins, "uniform", index_dtype)
        assert guarded(opengl_device, data) == {serial("scatter", data.arrays(), bins)}


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_the_order_holds_from_one_draw_call_to_the_next(opengl_device, monkeypatch, index_dtype):
    monkeypatch.setattr("reducelab.backends.opengl.device.POINTS_A_DRAW", 1000)
    data = Input("scatter", "normal", "float32", 5003, 7, "zipf", index_dtype)
    assert guarded(opengl_device, data) == {serial("scatter", data.arrays(), 7)}


def test_a_gpu_draws_more_points_than_one_call_takes(opengl_device):
    if opengl_device.info.limits.cpu:
        pytest.skip("too slow in software")
    data = Input("scatter", "normal", "float32", 2**24 + 5, 1024, "uniform", "int64")
    assert guarded(opengl_device, data) == {serial("scatter", data.arrays(), 1024)}


def test_the_last_of_the_most_bins_is_hit_and_one_more_is_refused(opengl_device):
    index = np.array([0, 4095, 2**25, 2**26 - 4096, 2**26 - 1], "int32")
    arrays = {"x": np.ones(5, "float32"), "index": index}
    result = prepare(opengl_device, "scatter", "blend", arrays, 2**26).run()
    assert np.flatnonzero(result).tolist() == index.tolist()
    variant, out = builtin("scatter", "blend")["opengl"], opengl_device.allocate(4)
    request = Request(opengl_device, variant, Problem("scatter", "float32", 1, 1, "int32"), {})
    with pytest.raises(Unsupported, match="at most 67,108,864 pixels"):
        too_many = replace(out, nbytes=4 * (2**26 + 1))
        opengl_device.bind(request.plan().launches[0], [out, out, too_many])


@pytest.mark.parametrize("stray", [-1, 5000, 8192, 2**31 - 1, 2**32 + 1, -(2**32)])
def test_an_index_out_of_range_adds_nothing(opengl_device, stray):
    arrays = {"x": np.ones(2, "float32"), "index": np.array([stray, 2], "int64")}
    result = prepare(opengl_device, "scatter", "blend", arrays, 5000).run()
    assert np.flatnonzero(result).tolist() == [2]


def test_nothing_is_clamped_and_only_subnormals_may_be_flushed(opengl_device):
    assert total(opengl_device, "blend", [-3e38, 1e38]) == np.float32(-3e38) + np.float32(1e38)
    assert total(opengl_device, "blend", [2.0**-126] * 2) == 2.0**-125
    assert total(opengl_device, "blend", [np.inf, 1]) == np.inf
    assert np.isnan(total(opengl_device, "blend", [np.inf, -np.inf]))
    assert total(opengl_device, "blend", [2.0**-149] * 3) in (0, 3 * 2.0**-149)


def test_fill_and_copy_keep_to_their_part(opengl_device):
    device, whole = opengl_device, opengl_device.allocate(3 * 4096)
    device.fill(whole, 3 * 4096, 1)
    device.fill(device.part(whole, 4096, 7), 7, 0xFF)
    device.copy(device.part(whole, 8192, 3), device.part(whole, 4096, 3), 3)
    changed = np.flatnonzero(device.read(whole, np.dtype("u1"), 3 * 4096) != 1)
    assert changed.tolist() == [*range(4096, 4103), *range(8192, 8195)]


@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_the_devices_clock_lies_within_the_hosts_and_no_call_is_in_error(opengl_device, cache):
    operation = prepare(opengl_device, "sum", "blend", {"x": np.ones(2**14, "float32")})
    timer = Timer(opengl_device)
    operation.run()
    began = time.perf_counter()
    sample = timer.sample_us(operation, cache)
    assert 0 < sample < 1e6 * (time.perf_counter() - began)
    assert opengl_device.current().error == "GL_NO_ERROR"


def test_a_device_outlives_other_contexts(opengl_device):
    operation = prepare(opengl_device, "sum", "blend", {"x": np.ones(5, "float32")})
    assert opengl_device.info in list_devices("opengl")
    assert total(open_device(opengl_device.info), "blend", [1, 2]) == 3
    assert operation.run().tolist() == [5]


def own_shader(device, folder, body):
    (folder / "kernel.glsl").write_text(
        "layout(binding = 0, std430) buffer X { float x[]; };\n"
        "layout(location = 1) uniform uint n;\n"
        "layout(binding = 2, std430) buffer Out { float total; };\n"
        f"void add() {{ {body} }}\n"
    )
    (folder / "kernel.yaml").write_text(
        "about: Mine.\nop: sum\nstages: [{kernel: add, args: [x, n, out]}]"
    )
    return total(device, load_folder(folder)["opengl"], [1, 2, 4])


def test_a_compute_shader_gets_its_arguments_and_its_errors_by_line(opengl_device, tmp_path):
    assert own_shader(opengl_device, tmp_path, "total = x[n - 1u];") == 4
    with pytest.raises(CompileError, match=r"kernel\.glsl:4:.*unheard_of"):
        own_shader(opengl_device, tmp_path, "total = unheard_of;")


def test_an_nvidia_card_is_the_same_hardware_as_under_cuda(opengl_device, cuda_device):
    assert cuda_device.info.hardware in [info.hardware for info in usable("opengl")]
    assert cuda_device.info.hardware in discovery.visible_hardware()


@pytest.mark.parametrize("allowed", ["", "0", "99"])
def test_a_real_card_is_listed_only_if_cuda_may_use_it(opengl_device, cuda_device, allowed):
    shown = reducelab("devices", CUDA_VISIBLE_DEVICES=allowed).stdout
    cards = [info for info in usable("opengl") if info.hardware in discovery.visible_hardware()]
    assert sum(info.id in shown for info in cards) == (allowed == "0")


@pytest.mark.parametrize(
    ("variables", "touched"),
    [
        ({}, [0, 1, 2, 3]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, [1, 2, 3]),
        ({"CUDA_VISIBLE_DEVICES": ""}, [2, 3]),
        ({machine.HIDE_GPUS: "1"}, [3]),
    ],
)
def test_no_context_is_made_on_a_card_that_is_hidden(monkeypatch, variables, touched):
    cards = [egl.Adapter(k, False, True, bytes([k + 1] * 16)) for k in range(2)]
    others = [egl.Adapter(2, False, False, None), egl.Adapter(3, True, False, None)]
    tried = []

    def refuse(index):
        tried.append(index)
        raise OSError("refused")

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(egl, "adapters", lambda: cards + others)
    monkeypatch.setattr(egl, "create_context", refuse)
    allowed = [discovery.nvidia_hardware(cards[1].uuid)]
    monkeypatch.setattr(discovery, "visible_hardware", lambda: allowed)
    assert [info.status for info in list_devices("opengl")] == ["absent"] * 4
    assert tried == touched


def test_with_no_driver_for_egl_the_command_says_what_to_install():
    shown = reducelab("devices", __EGL_VENDOR_LIBRARY_FILENAMES="/none.json").stdout
    assert "opengl: absent" in shown
    assert "apt install libegl1" in shown


def test_the_api_offers_no_device_that_lacks_an_exact_kernel(opengl_device):
    with pytest.raises(ValueError, match="unknown device"):
        api.sum(np.ones(3), device=opengl_device.info.id)

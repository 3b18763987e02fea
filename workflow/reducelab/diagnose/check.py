"""From a file to a report."""

import contextlib
import math
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from reducelab.backends.protocol import DeviceInfo
from reducelab.backends.selection import check_named, select
from reducelab.catalogue.expressions import count, evaluate
from reducelab.catalogue.launch import Build, Limits, Shape
from reducelab.catalogue.plan_launch import plan_launch
from reducelab.catalogue.sources import Source
from reducelab.diagnose import compilation, saving
from reducelab.diagnose.choice import choose_kernels
from reducelab.diagnose.diagnosis import Diagnosis
from reducelab.diagnose.findings import Check, NotRun, Report
from reducelab.diagnose.inference import Inference, compiler_flags, infer
from reducelab.diagnose.lab import Lab, variant_of
from reducelab.diagnose.options import LAYOUTS, Options
from reducelab.diagnose.reading.device_code import device_code
from reducelab.diagnose.reading.program import read_program
from reducelab.diagnose.reading.syntax import Unit
from reducelab.diagnose.rig import compile_on
from reducelab.diagnose.setup import Setup
from reducelab.diagnose.suspects import never_set
from reducelab.errors import CompileError, NotMeasured, Unavailable, UserError
from reducelab.isolation.worker import Worker, WorkerLost
from reducelab.measure.supervisor import find_devices

ANY_GPU = Limits(cpu=False, units=1, max_block=1024, local_bytes=1 << 20)


def check(options: Options) -> Report:
    """Raises UserError for a mistake in the flags or the data. Any other obstacle is a finding."""
    if options.save:
        saving.check_folder(options.save)
    report = Report(options.file.name)
    with Worker() as worker, tempfile.TemporaryDirectory(prefix="reducelab-") as folder:
        run = _Run(options, report, worker, Path(folder))
        try:
            run.run()
        except NotRun as refusal:
            report.findings = [refusal.finding]
        except CompileError as error:
            report.findings = [compilation.compile_error(str(error), report).finding]
        except (NotMeasured, WorkerLost) as error:
            report.findings = [NotRun("unsupported", f"It cannot run here: {error}.").finding]
        except RecursionError:
            raise UserError(f"{options.file} is nested too deeply to read.") from None
        run.finish()
    return report


class _Run:
    def __init__(self, options: Options, report: Report, worker: Worker, folder: Path) -> None:
        self.options, self.report, self.worker, self.folder = options, report, worker, folder
        self.inference: Inference | None = None
        self.diagnosis: Diagnosis | None = None
        self.device: DeviceInfo | None = None
        self.absence = ""

    def run(self) -> None:
        options, report = self.options, self.report
        program = read_program(options.file, options.defines, options.includes)
        if options.arch and program.backend != "cuda":
            raise UserError("--arch is for CUDA.")
        report.sources, unit = program.files, Unit(program)
        try:
            self.inference = inference = infer(choose_kernels(unit, options), options)
        except NotRun:
            self.compile_anyway(unit)
            raise
        self.find_device(program.backend)
        if program.backend == "cuda":
            self.compile_cuda(inference)
        if self.device is None:
            compiled = (
                " It compiles, but nothing was run." if report.checks[:1] == [COMPILES] else ""
            )
            report.checks.append(Check("all experiments", "not-run", "there is no device"))
            report.limits += never_set(inference.kernels)
            raise NotRun(
                "no-device",
                self.absence + compiled,
                "Run the same command on a machine with such a device.",
            )
        report.findings += never_set(inference.kernels)
        lab = Lab(self.worker, self.device, inference.data, self.folder, options.timeout)
        self.diagnosis = Diagnosis(lab, self.inference, options, report)
        self.diagnosis.run()

    def find_device(self, backend: str) -> None:
        devices, word = find_devices(self.worker, backend), self.options.device
        if not any(device.status == "ok" for device in devices):
            self.absence = " ".join(dict.fromkeys(str(device.reason) for device in devices))
            return
        check_named(devices, [word])
        self.device = select(devices, [word])[0]

    def compile_cuda(self, inference: Inference) -> None:
        try:
            self.compile(inference.setup)
            return
        except NotRun as refusal:
            if "which instance of overloaded function" not in str(refusal):
                raise
        casts = (
            f"(void (*)({', '.join(p.spelling for p in k.parameters)}))" for k in inference.kernels
        )
        pairs = zip(inference.setup.stages, casts, strict=True)
        setup = replace(inference.setup, stages=tuple(replace(s, cast=cast) for s, cast in pairs))
        self.inference = replace(inference, setup=setup)
        self.compile(setup)

    def compile(self, setup: Setup) -> None:
        limits = self.device.limits if self.device else ANY_GPU
        plan = plan_launch(variant_of(setup, self.folder), setup.problem, limits, Shape())
        target = self.options.arch or (self.device.arch if self.device else None)
        if self.options.quick:  # no survey of architectures
            target = target or "sm_80"
        if not plan.launches:
            return
        try:
            compilation.build_for_target(self.worker, plan.launches[0].build, target, self.report)
        except Unavailable as error:
            self.report.checks.append(Check("compilation", "not-run", str(error)))
            return
        self.report.checks.append(COMPILES)

    def compile_anyway(self, unit: Unit) -> None:
        """A kernel that could not be understood may simply have a mistake that a compiler names."""
        backend = unit.program.backend
        wanted = (self.options.kernel or "").partition("<")[0].rpartition("::")[2]
        kernels = [item for item in unit.kernels if wanted in ("", item.names[0])]
        if len(kernels) > 1 and not unit.root.has_error:
            return
        code = device_code(unit, kernels)
        source = Source(code, ((self.options.file.name, code),))
        flags = compiler_flags(backend, self.options)
        with contextlib.suppress(Unavailable, WorkerLost):
            if backend == "cuda":
                newest = self.worker.call(compilation.known_architectures)[-1]
                self.worker.call(compilation.compile_for, Build(source, (), flags=flags), newest)
                return
            self.find_device(backend)
            try:
                if self.device:
                    self.worker.call(compile_on, self.device, Build(source, ("-",), flags=flags))
            except CompileError as error:
                if not str(error).endswith("has no kernel -"):
                    raise

    def finish(self) -> None:
        if self.inference is None:
            return
        report, folder = self.report, self.options.save
        setup = self.diagnosis.setup if self.diagnosis else self.inference.setup
        report.launch = _describe(self.inference, setup, self.device, self.options)
        if folder is None:
            return
        stopped = [
            f for f in report.findings if f.kind in ("compile-error", "unsupported", "ambiguous")
        ]
        if why := ("it could not be checked" if stopped else saving.obstacle(setup)):
            report.checks.append(Check("--save", "not-run", why))
        else:
            about = f"{setup.first.kernel}, from {report.file}."
            saving.save(setup, folder, about, bool(report.faults), report.cure)
            report.saved = str(folder)


COMPILES = Check("compilation", "passed")


def _describe(
    inference: Inference, setup: Setup, device: DeviceInfo | None, options: Options
) -> dict[str, Any]:
    names = {"n": setup.n, "block": setup.block, "grid": setup.grid, "bins": setup.bins or 1}
    local = [a for a in setup.first.arguments if a.role == "local"]
    roles = {"n": "length", "bins": "bins"}
    shape = list(setup.first.block)
    return {
        "kernel": setup.first.kernel,
        "then": setup.stages[1].kernel if len(setup.stages) > 1 else None,
        "then_block": math.prod(setup.stages[1].block) if len(setup.stages) > 1 else None,
        "partials": count(setup.partials, names),
        "backend": setup.backend,
        "device": device and device.id,
        "device_name": device and device.name,
        "op": setup.op,
        "dtype": setup.inputs["x"].type.dtype if "x" in setup.inputs else setup.result.dtype,
        "result_dtype": setup.result.dtype,
        "data": inference.data and re.sub(r"^values:.*", "values", inference.data.label),
        "n": setup.n if setup.inputs else None,
        "bins": setup.bins,
        "block": shape if len(shape) > 1 else setup.block,
        "grid": list(setup.grid_sizes) if len(setup.grid_sizes) > 1 else setup.grid,
        "grid_formula": ", ".join(setup.first.grid),
        "shared_bytes": sum(int(evaluate(str(a.value), names)) for a in local) if local else None,
        "arguments": [
            {
                "name": a.name,
                "role": roles.get(str(a.value), a.role) if a.role == "scalar" else a.role,
                "type": str(a.type),
                "value": a.value if a.role == "scalar" else None,
            }
            for a in setup.first.arguments
            if a.name.isidentifier()
        ],
        "answer": setup.layout,
        "answer_in": inference.roles[0].holder,
        "answer_layout": LAYOUTS[setup.layout],
        "overwrites_input": setup.overwrites_input,
        "output_zeroed": options.clear,
        "input_restored": options.restore,
        "finish": options.finish,
        "origins": inference.origins,
    }

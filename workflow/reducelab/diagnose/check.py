"""From a file to a report."""

import math
import traceback
from dataclasses import replace

import numpy as np

from reducelab.data.datafile import DataFile
from reducelab.data.datasets import own_length
from reducelab.data.readers import describe
from reducelab.diagnose import function, program, saving
from reducelab.diagnose.acquire.compilation import first_error
from reducelab.diagnose.acquire.source import read_program
from reducelab.diagnose.acquire.syntax import Unit
from reducelab.diagnose.alone import Alone
from reducelab.diagnose.findings import NotRun, Report
from reducelab.diagnose.options import Options
from reducelab.errors import CompileError, MachineError, NotMeasured, UserError
from reducelab.isolation.worker import WorkerLost
from reducelab.ops.files import file_input


def check(options: Options) -> Report:
    """Raises UserError for a mistake in the flags or the data. Any other obstacle is a finding."""
    if options.save:
        saving.check_folder(options.save)
    report = Report(options.file.name)
    try:
        with np.errstate(all="ignore"):
            if options.file.suffix == ".py":
                return function.check_file(_sized(options))
            return _check_source(_sized(options), report)
    except NotRun as refusal:
        obstacle = refusal
    except CompileError as error:
        log, place = first_error(str(error), report)
        cure = "Mend the first error. If it needs a macro or a header, give -D or -I."
        obstacle = NotRun("compile-error", f"It does not compile:\n{log}", cure, place)
    except (NotMeasured, WorkerLost) as error:
        obstacle = NotRun("unsupported", f"It cannot run here: {error}.")
    except RecursionError:
        raise UserError(f"{options.file} is nested too deeply to read.") from None
    except (UserError, MachineError):
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        message = f"An internal error in {frame.name}: {type(error).__name__}: {error}"
        obstacle = NotRun("unsupported", message, "Please report it, with the file.")
    report.findings = [obstacle.finding]
    return report


def _sized(options: Options) -> Options:
    """With the length, the dtype and the bins that the data or its shape gives."""
    source = options.data
    lengths = {"--n": options.n, "--shape": math.prod(options.shape) if options.shape else None}
    if isinstance(source, DataFile):
        dtype, lengths[source.label] = describe(source)
        bins = file_input("scatter", source, options.bins).bins if source.index else options.bins
        options = replace(options, dtype=dtype, bins=bins)
    known = {what: n for what, n in lengths.items() if n is not None}
    if len(set(known.values())) > 1:
        listed = ", ".join(f"{what} has {n:,}" for what, n in known.items())
        raise UserError(f"The lengths differ: {listed}.")
    literal = own_length(source) if isinstance(source, str) else None
    return replace(options, n=next(iter(known.values()), literal))


def _check_source(options: Options, report: Report) -> Report:
    source = read_program(options.file, options.defines, options.includes)
    if options.arch and source.backend != "cuda":
        raise UserError("--arch is for CUDA.")
    report.sources, unit = source.files, Unit(source)
    is_program = source.backend == "cuda" and any(each.is_function for each in unit.named["main"])
    why_not = options.against_running if is_program else "it has no main()"
    if why_not and (options.run or options.program_arguments):
        raise UserError(f"The program cannot be run: {why_not}.")
    if is_program and (found := program.check(unit, options, report)) is not None:
        return found
    Alone(unit, options, report).check()
    return report

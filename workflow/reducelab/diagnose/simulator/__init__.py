"""Running CUDA kernels on the CPU, with every access watched. See docs/simulator.md."""

from reducelab.diagnose.simulator.launch import Buffer, Fault, Launch, Observation, Site, Use
from reducelab.diagnose.simulator.plans import LIMITS, compile_module, run_plan
from reducelab.diagnose.simulator.ptx import Function, Line, Module
from reducelab.diagnose.simulator.run import simulate
from reducelab.diagnose.simulator.variables import variables

__all__ = ["LIMITS", "Buffer", "Fault", "Function", "Launch", "Line", "Module", "Observation"]
__all__ += ["Site", "Use", "compile_module", "run_plan", "simulate", "variables"]

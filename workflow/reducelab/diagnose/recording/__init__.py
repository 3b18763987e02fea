"""Recording the launches of a whole CUDA program, with no GPU. See docs/simulator.md."""

from reducelab.diagnose.recording.confinement import can_confine
from reducelab.diagnose.recording.program import Program, build_program
from reducelab.diagnose.recording.results import Recorded
from reducelab.diagnose.recording.running import Recording, record

__all__ = ["Program", "Recorded", "Recording", "build_program", "can_confine", "record"]

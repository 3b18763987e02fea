"""The plan as a cluster runs it: a few batches, none of which depends on the login node."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from reducelab.data.inputs import Input
from reducelab.hashing import digest
from reducelab.layout import PACKAGE
from reducelab.sweep import paths, resources
from reducelab.sweep.batch import Batch, Step
from reducelab.sweep.plan import Job, Plan, code_hash
from reducelab.sweep.targets import Queue


class Cluster:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.queue = Queue(**plan.config.get("cluster", {}))  # of the jobs that measure nothing

    def step(self, job: Job) -> Step:
        plan, experiment = self.plan, job.experiment
        place = digest(job.target.queue.hardware, job.target.gpus)
        return Step(
            job,
            digest(plan.job_hash(job, place), code_hash(PACKAGE, "sweep/batch.py")),
            paths.answers(job, plan.inputs_hash(experiment)) if experiment.needs_answers else None,
        )

    @cached_property
    def batches(self) -> dict[tuple[str, str], Batch]:
        """By target and part. CUDA and OpenCL share the `gpu` part, and so meet on one card."""
        steps = defaultdict(list)
        for job in self.plan.jobs.values():
            part = "gpu" if job.target.gpus and job.backend != "host" else "cpu"
            steps[job.target.name, part].append(self.step(job))
        targets = self.plan.targets
        return {
            (name, part): Batch(targets[name], targets[name].gpus if part == "gpu" else 0, each)
            for (name, part), each in steps.items()
        }

    @cached_property
    def answers(self) -> dict[str, Sequence[Input]]:
        """The inputs whose answers go into each folder."""
        steps = (step for batch in self.batches.values() for step in batch.steps)
        return {step.answers: step.job.experiment.inputs for step in steps if step.answers}

    def answers_file(self) -> str:
        return paths.ALL_ANSWERS.format(hash=digest(sorted(self.answers)))

    def batch_files(self) -> list[str]:
        return [
            paths.BATCH.format(target=name, part=part, hash=digest([s.hash for s in batch.steps]))
            for (name, part), batch in self.batches.items()
        ]

    def answers_request(self) -> resources.Resources:
        inputs = [data for each in self.answers.values() for data in each]
        return resources.for_answers(self.queue, inputs)

    def batch_request(self, target: str, part: str) -> resources.Resources:
        batch = self.batches[target, part]
        return resources.for_measuring(batch.target.queue, [s.job for s in batch.steps], batch.gpus)

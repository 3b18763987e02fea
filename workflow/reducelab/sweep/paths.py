"""The names of the workflow's files. Those with braces are Snakemake patterns."""

from reducelab.sweep.plan import Job

WORK, LOGS = "results/work", "results/logs"
ANSWERS = f"{WORK}/answers/{{experiment}}.{{hash}}"
ROWS = f"{WORK}/{{target}}/{{backend}}/{{experiment}}.{{hash}}.json"
MATRIX = f"{WORK}/architectures.{{hash}}.json"

# Only on a cluster.
ALL_ANSWERS = f"{WORK}/answers/{{hash}}.txt"
BATCH = f"{WORK}/{{target}}/{{part}}.{{hash}}.json"
DRIVERS = f"{WORK}/{{target}}/{{backend}}/drivers.txt"


def rows(job: Job, name: str) -> str:
    return ROWS.format(
        target=job.target.name, backend=job.backend, experiment=job.experiment.name, hash=name
    )


def answers(job: Job, inputs_hash: str) -> str:
    return ANSWERS.format(experiment=job.experiment.name, hash=inputs_hash)

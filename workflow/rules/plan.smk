# The config is checked and planned here, before any job starts.
from reducelab.errors import UserError
from reducelab.sweep import paths
from reducelab.sweep import rules as jobs

try:
    sweep = jobs.Sweep(config, workflow)
except UserError as error:
    sys.exit(f"reducelab: {error}")

# Used only under --software-deployment-method conda.
ENVIRONMENT = str(Path(workflow.basedir, "environment.yml"))


wildcard_constraints:
    target="|".join(sweep.plan.targets),
    backend="[a-z]+",
    part="gpu|cpu",
    experiment=r"[\w-]+",
    hash="[0-9a-f]{16}",


onerror:
    print(*sweep.failure_lines(), sep="\n", file=sys.stderr)


onsuccess:
    print(*jobs.closing_lines(), sep="\n", file=sys.stderr)

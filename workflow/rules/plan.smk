# The config is checked and planned here, before any job starts.
from reducelab.errors import UserError
from reducelab.jobs import sweep as jobs

try:
    sweep = jobs.Sweep(config, local=workflow.is_main_process and not workflow.non_local_exec)
except UserError as error:
    sys.exit(f"reducelab: {error}")

# Used only under --software-deployment-method conda.
ENVIRONMENT = str(Path(workflow.basedir, "environment.yml"))


wildcard_constraints:
    target="|".join(sweep.plan.targets),
    backend="cuda|opencl|host",
    experiment=r"[\w-]+",
    hash="[0-9a-f]{16}",


onsuccess:
    print(*jobs.closing_lines(), sep="\n", file=sys.stderr)

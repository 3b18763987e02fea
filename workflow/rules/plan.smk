# The config is checked and planned here, before any job starts.
import warnings

from reducelab.catalogue.validation import read_yaml
from reducelab.cli import plain_warning
from reducelab.errors import UserError
from reducelab.sweep import console
from reducelab.sweep import rules as jobs
from reducelab.sweep.jobs import COMMAND

warnings.formatwarning = plain_warning
# An executor that submits jobs needs --jobs, and a local one never has it.
HERE = workflow.is_main_process and not workflow.resource_settings.nodes
if not (workflow.output_settings.dryrun or workflow.output_settings.verbose):
    console.keep_chatter_off_the_console(logger, jobs.summary)
try:
    for file in workflow.config_settings.configfiles:
        read_yaml(Path(file))  # Snakemake lets a key that stands twice replace the first
    sweep = jobs.Sweep(config, HERE)
except UserError as error:
    sys.exit(f"reducelab: {error}")

# Used only under --software-deployment-method conda.
ENVIRONMENT = str(Path(workflow.basedir, "environment.yml"))


onstart:
    # Running a job again is not enough: it would find its results in the store.
    if workflow.dag_settings.forceall or "measure" in workflow.dag_settings.forcerun:
        sweep.forget_measurements()


onsuccess:
    print(jobs.summary(), file=sys.stderr)


onerror:
    print(jobs.ADVICE_ON_FAILURE, file=sys.stderr)


rule plan:
    """A job's spec. It is written again, and so its job runs again, when its text changes."""
    output:
        jobs.SPEC,
    log:
        "results/logs/plan.{job}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 0
    params:
        text=sweep.spec,
    shell:
        "printf %s {params.text:q} > {output:q} 2> {log:q}"

# Sweep reduction kernels for speed, accuracy and determinism, and report on them.

import sys

from snakemake.utils import min_version

min_version("9.27")

# A plain checkout is not installed, so its package is found from here.
sys.path.insert(0, str(Path(workflow.basedir, "workflow")))


include: "workflow/rules/plan.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        jobs.REPORT,
        jobs.TABLE_FILES.values(),

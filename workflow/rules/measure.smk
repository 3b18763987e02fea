# These jobs keep their work in the store, results/work/, and their output only lists it. That list
# is temporary, so whenever the tables are out of date each job runs and makes what the store lacks.


rule answers:
    """The exact answer to each input, shared by every device. Needs no GPU."""
    input:
        spec=jobs.SPEC.format(job="answers"),
    output:
        temp(jobs.RECEIPT.format(job="answers")),
    log:
        jobs.LOG.format(job="answers"),
    conda:
        ENVIRONMENT
    resources:
        **sweep.resources("answers"),
    params:
        run=COMMAND,
    shell:
        "{params.run:q} answers --spec {input.spec:q} --outputs {output:q} 2> {log:q}"


rule architectures:
    """Compile for each CUDA target, and read the machine code. Needs no GPU."""
    input:
        spec=jobs.SPEC.format(job="architectures"),
    output:
        temp(jobs.RECEIPT.format(job="architectures")),
    log:
        jobs.LOG.format(job="architectures"),
    conda:
        ENVIRONMENT
    threads: 0 if HERE else 1  # it mostly waits for its tools, so the answers are made meanwhile
    resources:
        **sweep.resources("architectures"),
    params:
        run=COMMAND,
    shell:
        "{params.run:q} architectures --spec {input.spec:q} --outputs {output:q} 2> {log:q}"


rule measure:
    """A target's experiments, on its GPUs or on its CPU. Here, no other job runs beside it."""
    input:
        spec=jobs.SPEC,
        earlier=sweep.before_measuring,
    output:
        temp(jobs.RECEIPT),
    log:
        jobs.LOG,
    wildcard_constraints:
        job=r"[\w-]+\.(gpu|cpu)",
    conda:
        ENVIRONMENT
    threads: (workflow.resource_settings.cores or 1) if HERE else 1
    resources:
        **sweep.resources("measure"),
    params:
        run=COMMAND,
        devices=sweep.devices if HERE else "",
        place=[] if HERE else "--on-node",
    shell:
        "{params.run:q} measure --spec {input.spec:q} --outputs {output:q} {params.place} 2> {log:q}"

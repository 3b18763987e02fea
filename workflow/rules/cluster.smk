# On a cluster these stand in for `answers` and `measure`, whose jobs are too short to queue.


rule all_answers:
    """The exact answers for every experiment. Needs no GPU."""
    output:
        paths.ALL_ANSWERS,
    log:
        f"{paths.LOGS}/answers/{{hash}}.log",
    conda:
        ENVIRONMENT
    resources:
        **sweep.answers_resources(),
    params:
        python=jobs.PYTHON,
        spec=sweep.all_answers_spec,
    message:
        "Exact answers for every experiment"
    shell:
        "{params.python:q} -Pm reducelab.sweep all_answers {output:q} --spec {params.spec:q} > {log:q} 2>&1"


rule batch:
    """Whatever a target has yet to measure on its GPUs, or on its CPU."""
    input:
        sweep.batch_inputs,
    output:
        temp(paths.BATCH),
    log:
        f"{paths.LOGS}/{{target}}/{{part}}.{{hash}}.log",
    conda:
        ENVIRONMENT
    resources:
        **sweep.batch_resources(),
    params:
        python=jobs.PYTHON,
        spec=sweep.batch_spec,
    message:
        "Measuring the {wildcards.part} of {wildcards.target}"
    shell:
        "{params.python:q} -Pm reducelab.sweep batch {output:q} --spec {params.spec:q} > {log:q} 2>&1"

rule answers:
    """The exact answer to each input of an experiment, shared by every device."""
    output:
        directory(paths.ANSWERS),
    log:
        f"{paths.LOGS}/answers/{{experiment}}.{{hash}}.log",
    conda:
        ENVIRONMENT
    params:
        python=jobs.PYTHON,
        spec=sweep.answers_spec,
    message:
        "Exact answers for {wildcards.experiment}"
    shell:
        "{params.python:q} -Pm reducelab.sweep answers {output:q} --spec {params.spec:q} 2> {log:q}"

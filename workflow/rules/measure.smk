rule measure:
    """One experiment on one backend. No other job runs on the device that it measures."""
    input:
        sweep.measure_inputs,
    output:
        paths.ROWS,
    log:
        f"{paths.LOGS}/{{target}}/{{backend}}/{{experiment}}.{{hash}}.log",
    conda:
        ENVIRONMENT
    threads: sweep.measure_threads
    resources:
        measuring_jobs=1,
    params:
        python=jobs.PYTHON,
        spec=sweep.measure_spec,
    message:
        "Measuring {wildcards.experiment} through {wildcards.backend} on {wildcards.target}"
    shell:
        "{params.python:q} -Pm reducelab.sweep measure {output:q} {input:q} --spec {params.spec:q} 2> {log:q}"

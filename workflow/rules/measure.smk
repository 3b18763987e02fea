rule shim:
    """The library through which CUB is called, or a note of why it cannot be built."""
    output:
        directory(paths.SHIM),
    log:
        f"{paths.LOGS}/{{target}}/cub.{{hash}}.log",
    conda:
        ENVIRONMENT
    threads: shim.PARTS
    params:
        python=jobs.PYTHON,
    message:
        "The CUB shim for {wildcards.target}"
    shell:
        "{params.python:q} -Pm reducelab.sweep shim {output:q} 2> {log:q}"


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

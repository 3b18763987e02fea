rule architectures:
    """Compile for each CUDA target, and read the machine code. Needs no GPU."""
    output:
        paths.MATRIX,
    log:
        f"{paths.LOGS}/architectures.{{hash}}.log",
    conda:
        ENVIRONMENT
    threads: sweep.matrix_threads
    resources:
        **sweep.other_resources(),
    params:
        python=jobs.PYTHON,
        spec=sweep.matrix_spec,
    message:
        "Compiling for each architecture"
    shell:
        "{params.python:q} -Pm reducelab.sweep architectures {output:q} --spec {params.spec:q} 2> {log:q}"

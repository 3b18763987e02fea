rule tables:
    """Every job's rows, gathered into the Parquet tables."""
    input:
        sweep.row_files,
    output:
        **jobs.TABLE_FILES,
    log:
        f"{paths.LOGS}/tables.log",
    conda:
        ENVIRONMENT
    resources:
        **sweep.other_resources(),
    params:
        python=jobs.PYTHON,
        spec=sweep.collect_spec,
        folder=subpath(output.devices, parent=True),
        hash=sweep.tables_hash,
    message:
        "Writing the tables"
    shell:
        "{params.python:q} -Pm reducelab.sweep collect {params.folder:q} {input:q} --spec {params.spec:q} 2> {log:q}"


rule report:
    """The page, from the tables alone."""
    input:
        **jobs.TABLE_FILES,
    output:
        jobs.REPORT,
    log:
        f"{paths.LOGS}/report.log",
    conda:
        ENVIRONMENT
    resources:
        **sweep.other_resources(),
    params:
        python=jobs.PYTHON,
        hash=jobs.report_hash(),
    message:
        "Rendering the report"
    shell:
        "{params.python:q} -Pm reducelab.sweep report {output:q} {input:q} 2> {log:q}"

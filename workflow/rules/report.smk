rule tables:
    """Every job's rows, gathered into the Parquet tables. It keeps those that it replaces."""
    input:
        spec=jobs.SPEC.format(job=sweep.tables_job),
        receipts=sweep.receipts,
    output:
        **{name: update(file) for name, file in jobs.TABLE_FILES.items()},
    log:
        jobs.LOG.format(job="tables"),
    conda:
        ENVIRONMENT
    resources:
        **sweep.resources("tables"),
    params:
        run=COMMAND,
        devices=sweep.devices,
        damage=sweep.damage,
    shell:
        "{params.run:q} tables --spec {input.spec:q} --inputs {input.receipts:q} --outputs {output:q} 2> {log:q}"


rule report:
    """The page and the console's summary, from the tables alone."""
    input:
        **jobs.TABLE_FILES,
    output:
        page=jobs.REPORT,
        summary=jobs.SUMMARY,
    log:
        jobs.LOG.format(job="report"),
    conda:
        ENVIRONMENT
    resources:
        **sweep.resources("report"),
    params:
        run=COMMAND,
        code=jobs.report_hash(),
    shell:
        "{params.run:q} report --inputs {input:q} --outputs {output.page:q} {output.summary:q} 2> {log:q}"

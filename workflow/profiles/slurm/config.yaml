# Partitions, GPUs and accounts belong in the sweep's config; docs/cluster.md explains them.
executor: slurm
jobs: 50
keep-going: true  # one target's failure does not stop the others
latency-wait: 60  # a shared file system can be slow to show a node's files

# squeue works on every cluster. sacct, the default, hangs where there is no accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
slurm-logdir: results/logs/slurm
slurm-jobname-prefix: reducelab

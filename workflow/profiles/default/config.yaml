# Every result is named by its content's hash and moved into place whole, so a run that was killed
# can simply be started again: there is no lock to remove, and nothing half-written to distrust.
nolock: true
rerun-incomplete: true
show-failed-logs: true
scheduler: greedy  # so few jobs need no solver to order them

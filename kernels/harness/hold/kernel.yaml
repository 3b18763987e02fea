about: Keeps the queue busy for a time that grows with n, while the host queues what is to be timed.
op: sum
role: control
stages:
  - {kernel: hold, args: [n, out]}

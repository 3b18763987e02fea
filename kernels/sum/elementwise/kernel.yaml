about: >-
  c[i] += a[i] looks like the racy sum and is no race, because each thread owns its cell. It
  reduces nothing: the host adds the cells exactly, to show that none was lost.
role: control
family: faulty
repeats: devices
block: 256
grid: ceil(n / block)
out: {clear: always, partials: n}
stages:
  - {kernel: accumulate, args: [x, n, out]}

like: ../../sum/tuned
about: The tuned sum's design over two inputs, with FMA. The bits repeat from run to run.

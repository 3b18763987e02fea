like: ../tuned
about: The tuned dot product with each product rounded before it is added. The loads hide the extra instruction.
fma: false

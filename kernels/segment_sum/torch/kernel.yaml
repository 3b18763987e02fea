like: ../../scatter/torch
reference: true

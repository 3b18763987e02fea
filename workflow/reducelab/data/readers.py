"""The one reader of users' files."""

import numpy as np

from reducelab.data.datafile import DataFile
from reducelab.numerics.dtypes import Array


def read_array(file: DataFile) -> Array:
    array: Array = np.load(file.path, mmap_mode="r", allow_pickle=False)
    return array.reshape(-1)

"""Tables as files to upload."""

import io

import numpy as np


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()

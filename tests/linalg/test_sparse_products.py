"""The compiled products of sparse matrices, against SciPy's."""

import numpy as np
import pytest
from scipy import sparse

from omicsbridge._linalg.sources import SparseSource
from tests.helpers import assert_close


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(("dtype", "index_dtype"), [(np.float64, np.int32), (np.float32, np.int64)])
def test_every_width_gives_scipys_product(form, dtype, index_dtype):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((37, 23)) * (rng.random((37, 23)) < np.linspace(0, 0.9, 37)[:, None])
    matrix = sparse.csr_array(values.astype(dtype)).asformat(form)
    matrix.indices, matrix.indptr = (part.astype(index_dtype) for part in (matrix.indices, matrix.indptr))
    source = SparseSource(matrix)
    for width in (*range(14), 61):
        for transposed, expected in ((False, matrix), (True, matrix.T)):
            right = np.asfortranarray(rng.standard_normal((expected.shape[1], width)))
            right[::3, 1:] = 0  # such rows are scattered one value at a time
            assert_close(source.product(right, transposed), expected @ right, 1e-12)

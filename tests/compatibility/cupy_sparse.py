"""cupyx.scipy.sparse against dense arithmetic in NumPy."""

import cupy
import numpy
from cupy.testing import assert_allclose


def run():
    from cupyx.scipy import sparse
    from cupyx.scipy.sparse import linalg

    random = numpy.random.default_rng(1)

    def scattered(rows, columns):
        return random.normal(size=(rows, columns)) * (random.random((rows, columns)) < 0.2)

    def equals(result, expected):
        assert_allclose(result.toarray() if sparse.issparse(result) else result, expected, atol=1e-9)

    left, right, other = scattered(24, 32), scattered(32, 20), scattered(24, 32)
    vector, matrix = random.normal(size=32), random.normal(size=(32, 6))
    csr = sparse.csr_matrix(cupy.asarray(left))
    for each in csr, csr.tocsc(), csr.tocoo(), csr.tocsc().tocoo().tocsr():
        equals(each, left)
        equals(each @ cupy.asarray(vector), left @ vector)
        equals(each @ cupy.asarray(matrix), left @ matrix)
    equals(csr @ sparse.csr_matrix(cupy.asarray(right)), left @ right)
    equals(csr + sparse.csr_matrix(cupy.asarray(other)), left + other)
    equals(csr.sum(axis=0), left.sum(axis=0, keepdims=True))

    square = scattered(32, 32) + 4 * numpy.eye(32)
    triangle, definite = numpy.tril(square), square @ square.T
    sides = cupy.asarray(triangle @ matrix)
    equals(linalg.spsolve_triangular(sparse.csr_matrix(cupy.asarray(triangle)), sides), matrix)
    solution, status = linalg.cg(sparse.csr_matrix(cupy.asarray(definite)), cupy.asarray(definite @ vector), rtol=1e-7)
    assert status == 0
    assert_allclose(solution, vector, atol=1e-4)

"""PyTorch's sparse tensors against dense arithmetic on the CPU."""

import warnings

import torch
from nvidia_exports import assert_that_all_resolve
from torch.testing import assert_close


def scattered(rows, columns):
    return torch.randn(rows, columns) * (torch.rand(rows, columns) < 0.2)


def equals(result, expected, **tolerances):
    assert_close(result.cpu().to_dense(), expected, **({"rtol": 1e-4, "atol": 1e-4} | tolerances))


def run():
    warnings.filterwarnings("ignore", "Sparse .* tensor support is in beta")
    assert_that_all_resolve("libcusparse.so.12")
    left, right, other = scattered(24, 32), scattered(32, 20), scattered(24, 32)
    vector, matrix = torch.randn(32), torch.randn(32, 6)
    csr, coo = left.to_sparse_csr().cuda(), left.to_sparse().cuda()
    for sparse in csr, coo:
        equals(sparse @ vector.cuda(), left @ vector)
        equals(sparse @ matrix.cuda(), left @ matrix)
    halves = left.half(), matrix.half()
    product = halves[0].to_sparse_csr().cuda() @ halves[1].cuda()
    equals(product.float(), halves[0].float() @ halves[1].float(), rtol=2e-3, atol=2e-3)

    equals(csr @ right.to_sparse_csr().cuda(), left @ right)
    equals(torch.sparse.mm(coo, right.to_sparse().cuda()), left @ right)
    equals(csr + other.to_sparse_csr().cuda(), left + other)

    tall, wide = torch.randn(24, 5), torch.randn(5, 32)
    sampled = torch.sparse.sampled_addmm(csr, tall.cuda(), wide.cuda(), beta=0.5, alpha=2)
    equals(sampled, 2 * (tall @ wide) * (left != 0) + 0.5 * left)

    triangle = (scattered(32, 32) + 4 * torch.eye(32)).tril()
    blocks = triangle.to_sparse_bsr((4, 4)).cuda()
    equals(blocks @ matrix.cuda(), triangle @ matrix)
    equals(blocks @ vector.cuda(), triangle @ vector)
    for sparse in triangle.to_sparse_csr().cuda(), blocks:
        for sides in matrix, vector[:, None]:
            equals(torch.triangular_solve((triangle @ sides).cuda(), sparse, upper=False).solution, sides)

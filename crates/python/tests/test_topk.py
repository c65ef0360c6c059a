import lanework as lw
import numpy as np
import pytest
import torch
from backends import host


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint32", "int8", "float16"])
@pytest.mark.parametrize(
    ("shape", "k"), [((70_000,), 300), ((2, 3, 50), 7), ((4, 5), 9), ((0, 5), 2), ((3, 0), 1)]
)
def test_it_is_a_stable_sort(backend, dtype, shape, k):
    x = np.random.default_rng(1).integers(0, 100, shape)
    for largest in (True, False):
        order = np.argsort(-x if largest else x, kind="stable")[..., :k]
        values, indices = lw.topk(backend.array(x, dtype), k, largest)
        assert host(values).dtype == dtype
        assert tuple(values.shape) == tuple(indices.shape) == order.shape
        assert np.array_equal(host(indices), order)
        assert np.array_equal(host(values), np.take_along_axis(x, order, -1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("padding", [0, 100_000])
def test_every_nan_is_above_infinity(backend, dtype, padding):
    x = backend.array([-np.inf, -np.nan, np.inf, np.nan, *[0] * padding], dtype)
    values, indices = map(host, lw.topk(x, 3))
    assert (sorted(indices[:2]), indices[2], np.isnan(values).tolist()) == ([1, 3], 2, [True, True, False])
    assert host(lw.topk(x, 1, largest=False)[0]).tolist() == [-np.inf]


def test_a_transposed_view(device):
    x = torch.randn(40, 6, device=device, generator=torch.Generator(device).manual_seed(1)).T
    torch.testing.assert_close(lw.topk(x, 4), tuple(torch.topk(x, 4)))
    torch.testing.assert_close(lw.topk(x.bfloat16(), 4)[0], torch.topk(x.bfloat16(), 4).values)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_gradient_is_torchs(device, is_compiled):
    def loss(topk, x):
        values, indices = topk(2 * x, 3)
        return (values * values * (indices + 1)).sum()

    def ours(x):
        return loss(lw.topk, x)

    if is_compiled:
        ours = torch.compile(ours, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    for rows in (4, 9):
        x = torch.randn(rows, 5 * rows, device=device, generator=torch.Generator(device).manual_seed(1))
        x.requires_grad_()
        torch.testing.assert_close(
            *(torch.autograd.grad(total, x) for total in (ours(x), loss(torch.topk, x)))
        )


@pytest.mark.parametrize(("dtype", "worst"), [("float32", -np.inf), ("float16", -np.inf), ("int8", -128)])
def test_lengths_and_gaps(backend, dtype, worst):
    x = backend.array([[1, 5, 9, 7], [4, 3, 8, 7], [2, 2, 2, 7]], dtype)[:, :3]
    for lengths in ([2, 0, 99], backend.array([2, 0, 99], "int32")):
        values, indices = map(host, lw.topk(x, 2, lengths=lengths))
        assert values.dtype == dtype and values.tolist() == [[5, 1], [worst, worst], [2, 2]]
        assert indices.tolist() == [[1, 0], [-1, -1], [0, 1]]
    with pytest.raises(ValueError, match="one for each row"):
        lw.topk(x, 2, lengths=[1])
    with pytest.raises(OverflowError, match="lengths"):
        lw.topk(x, 2, lengths=[1, -1, 1])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_unsorted_form_chooses_the_same(device, dtype):
    x = torch.randn(3, 30_000, device=device, generator=torch.Generator(device).manual_seed(1)).to(dtype)
    values, indices = lw.topk(x, 2000, sorted=False)
    assert torch.equal(values, x.gather(-1, indices))
    assert torch.equal(indices.sort().values, x.argsort(descending=True, stable=True)[:, :2000].sort().values)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_padding_has_no_gradient(device, is_compiled):
    def best(x, lengths):
        return lw.topk(x, 2, lengths=lengths)[0]

    x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], device=device, requires_grad=True)
    best = torch.compile(best, fullgraph=True, backend="aot_eager") if is_compiled else best
    values = best(x, torch.tensor([3, 1], device=device))
    assert values.tolist() == [[3, 2], [4, -np.inf]]
    assert torch.autograd.grad(values, x, torch.ones_like(values))[0].tolist() == [[0, 1, 1], [1, 0, 0]]


def test_bad_arguments():
    for x, k, error in [
        ([1], -1, ValueError),
        (5, 1, ValueError),
        ([1], 1.5, TypeError),
        (["a"], 1, TypeError),
    ]:
        with pytest.raises(error):
            lw.topk(x, k)

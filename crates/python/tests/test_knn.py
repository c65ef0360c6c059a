"""Searches against brute force in float64."""

import itertools

import lanework as lw
import numpy as np
import pytest
import torch
from backends import host, needs_gpu


def check_nearest(queries, data, metric, distances, rows):
    queries, data = (np.asarray(matrix, np.float64) for matrix in (queries, data))
    if metric == "cosine":
        queries, data = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True) for matrix in (queries, data))
    for query, own_distances, own_rows in zip(queries, host(distances), host(rows), strict=True):
        exact = ((data - query) ** 2).sum(1) if metric == "l2" else (metric == "cosine") - data @ query
        assert len(set(own_rows)) == len(own_rows)
        np.testing.assert_allclose(own_distances, np.sort(exact)[: len(own_rows)], rtol=1e-12, atol=1e-14)
        np.testing.assert_allclose(own_distances, exact[own_rows], rtol=1e-12, atol=1e-14)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def text_like(random, count, shared):
    spectrum = np.arange(1, 769) ** -0.5
    rows = (
        random.normal(size=(40, 768))[random.integers(40, size=count)]
        + 0.7 * random.normal(size=(count, 768))
    ) * spectrum
    rotation = np.linalg.qr(random.normal(size=(768, 768)))[0]
    return unit(unit(rows @ rotation) + shared * unit(random.normal(size=768)))


def sift_like(random, count):
    centres = np.abs(random.normal(size=(20, 128))) * 30
    return (
        (centres[random.integers(20, size=count)] + random.normal(size=(count, 128)) * 15)
        .clip(0, 255)
        .round()
    )


@pytest.mark.parametrize(
    ("draw", "dtype", "metric"),
    [
        (lambda random, count: text_like(random, count, 0.4), "float16", "cosine"),
        (lambda random, count: text_like(random, count, 2.2), "float32", "cosine"),
        (lambda random, count: text_like(random, count, 2.2), "float32", "dot"),
        (sift_like, "uint8", "l2"),
        (lambda random, count: random.random((count, 3)) * [200, 200, 10] + 5e5, "float32", "l2"),
    ],
    ids=["embed", "narrow", "narrow-dot", "sift", "points"],
)
def test_sets_like_real_ones(device, draw, dtype, metric):
    rows = draw(np.random.default_rng(1), 9200).astype(dtype)
    queries, data = torch.from_numpy(rows).to(device).split([200, 9000])
    for count in (8, 200):
        distances, found = lw.knn(queries[:count], data, 10, metric)
        assert distances.device == found.device == data.device and found.shape == (count, 10)
        check_nearest(rows[:count:7], rows[200:], metric, distances[::7], found[::7])


def test_the_output_of_a_real_model(device):
    transformers = pytest.importorskip("sentence_transformers")
    try:
        model = transformers.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    except OSError as error:
        pytest.skip(f"the model can't be fetched: {error}")
    words = (
        ["cook", "pilot", "child", "judge", "farmer", "robot"],
        ["finds", "sells", "paints", "loses", "repairs"],
    )
    things = ["a boat", "the bread", "an old clock", "two bicycles", "a map", "the roof", "a violin"]
    places = ["at dawn", "in Paris", "under water", "on the moon"]
    rows = model.encode([" ".join(("the", *parts)) for parts in itertools.product(*words, things, places)])
    data = torch.from_numpy(rows).to(device)
    for metric in ("cosine", "l2", "dot"):
        check_nearest(rows[::6], rows, metric, *lw.knn(data[::6], data, 5, metric))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8"])
def test_columns_of_a_wider_matrix(backend, dtype):
    rows = np.random.default_rng(2).integers(1, 100, (600, 50))
    data = backend.array(rows, dtype)[:, 3:40]
    check_nearest(rows[:5, 3:40], rows[:, 3:40], "cosine", *lw.knn(data[:5], data, 4, "cosine"))
    assert tuple(lw.knn(data[:0], data, 4)[1].shape) == (0, 4)
    assert tuple(lw.knn(data[:2], data[:3], 4)[1].shape) == (2, 3)


def test_bfloat16(device):
    data = torch.randn(500, 24, device=device, generator=torch.Generator(device).manual_seed(1)).bfloat16()
    index = lw.VectorIndex(24, dtype=torch.bfloat16, device=device)
    index.add(data)
    found, rows = lw.knn(data[:3], data, 5), data.float().cpu().numpy()
    check_nearest(rows[:3], rows, "l2", *found)
    assert all(map(torch.equal, found, index.search(data[:3], 5)))


def test_bits():
    distances, rows = lw.knn([[0b1110]], np.array([[0b1], [0b110]], np.uint8), 2, "dice")
    assert (distances.tolist(), rows.tolist()) == ([[0.2, 1]], [[1, 0]])


@needs_gpu
def test_a_graph_follows_its_inputs():
    data, queries = torch.zeros(30_000, 64, device="cuda"), torch.zeros(200, 64, device="cuda")
    lw.knn(queries[:1], data[:1], 1)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        _, rows = lw.knn(queries, data, 1)
    queries.copy_(data.normal_()[300:500])
    graph.replay()
    assert rows.flatten().tolist() == list(range(300, 500))


def test_bad_arguments():
    for arguments, error, cause in [
        (([[1, 2]], [[1]], 1), ValueError, "2 columns"),
        (([[1]], [[1]], -1), ValueError, "negative"),
        (([1], [[1]], 1), ValueError, "a row for each"),
        (([[1]], [[1]], 1, "near"), ValueError, "not a metric"),
        (([[1]], np.array([[0.1]]), 1), TypeError, "must be float32"),
    ]:
        with pytest.raises(error, match=cause):
            lw.knn(*arguments)

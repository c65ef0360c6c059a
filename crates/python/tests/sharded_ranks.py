"""What each rank runs, under torchrun. All ranks draw every rank's batch, and give them to one plain structure."""

import os
import resource
import shutil
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest import mock

import lanework as lw
import numpy as np
import pytest
import torch
import torch.distributed as dist
from backends import Backend, host, lists
from lanework.distributed import (
    ShardedCuckooMap,
    ShardedVectorIndex,
    ShardedVersionedBTree,
    _checkpoints,
    _maps,
)

RANK, SIZE = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
IS_LAST = RANK == SIZE - 1
TIMEOUT = timedelta(seconds=60)

random = np.random.default_rng(1)


def lengths(most):
    """One for each rank: uneven, and often 0."""
    return [int(random.choice([0, 1, most // 7, most, most])) for _ in range(SIZE)]


def joined(own):
    parts = [None] * SIZE
    dist.all_gather_object(parts, own)
    return [item for part in parts for item in part]


def own_part(results, batches):
    start = sum(map(len, batches[:RANK]))
    return [result[start : start + len(batches[RANK])] for result in results]


def pairs_of(structure):
    return list(zip(*lists(*structure.export()), strict=True))


def check_absent(sharded_results, model, batches, values):
    """Of equal keys, the last is the one that is added."""
    keys = [key for batch in batches for key in batch]
    last = {key: row for row, key in enumerate(keys)}
    was_held = model.contains(keys).tolist()
    model.insert_if_absent(list(last), [values[row] for row in last.values()])
    is_new = [
        not held and last[key] == row for row, (key, held) in enumerate(zip(keys, was_held, strict=True))
    ]
    assert sharded_results == own_part([model.get(keys)[0].tolist(), is_new], batches)


def a_map_follows_a_plain_one(backend, folder):
    for key, value in [("int64", "int64"), ("uint32", "float32")]:
        table, model = ShardedCuckooMap(key, value, backend.device), lw.CuckooMap(key, value, "cpu")
        for call in ["insert", "add", "erase", "absent", "min", "insert", "absent", "max", "erase"]:
            batches = [random.integers(0, 900, count).tolist() for count in lengths(700)]
            keys = [key for batch in batches for key in batch]
            values = random.integers(-99, 99, len(keys)).tolist()
            own = backend.array(batches[RANK], key), backend.array(*own_part([values], batches), value)
            if call == "insert":
                table.insert(*own)
                last = dict(zip(keys, values, strict=True))
                model.insert(list(last), list(last.values()))
            elif call == "erase":
                table.erase(own[0])
                model.erase(keys)
            elif call == "absent":
                check_absent(backend.read(*table.insert_if_absent(*own)), model, batches, values)
            else:
                table.insert_or_reduce(*own, call)
                model.insert_or_reduce(keys, values, call)
            asked = [random.integers(0, 1000, count) for count in lengths(500)][RANK]
            assert backend.read(*table.get(backend.array(asked, key))) == lists(*model.get(asked))
            assert len(table) == len(model)
        assert sorted(joined(pairs_of(table))) == sorted(pairs_of(model))
        assert table.contains([None, *range(9)]).tolist() == model.contains([None, *range(9)]).tolist()
        table.validate()
        table.clear()
        assert table.shard_lens == [0] * SIZE

    floats = ShardedCuckooMap("float64", "int32", backend.device)
    floats.insert([0.0, -0.0, np.nan], [1, 2, 3])
    assert floats.get([-0.0, np.nan, 0.0])[0].tolist() == [2, 3, 1]


def hot_keys_travel_once(backend, folder):
    table, count = ShardedCuckooMap("int64", "int64", backend.device), 40_000
    hot, ones = backend.array(np.arange(count) % 5), backend.array(np.ones(count))
    for longest in (count, 100):
        with mock.patch.object(_maps, "ALWAYS_COMBINED", longest):
            table.clear()
            before = table.bytes_sent
            table.insert_or_reduce(hot, ones)
            assert set(host(table.get(hot)[0])) == {SIZE * count // 5}
            assert table.bytes_sent - before < count // 10

            # A sample lets these through as they are, with their one repeat.
            keys = np.append(np.arange(count), 7)
            table.insert(backend.array(keys), backend.array(np.arange(count + 1) + RANK))
            assert host(table.get(backend.array(keys))[0])[6:9].tolist() == [
                SIZE + 5,
                SIZE + count - 1,
                SIZE + 7,
            ]
    assert max(table.shard_lens) < 1.05 * count / SIZE


KEYS = {
    "int64": lambda n: n - 1500,
    "float32": lambda n: (n - 1500) / 4,
    ("uint32", "int64"): lambda n: (n // 50, n % 50 - 25),
    "int128": lambda n: (n - 1500) << 70,
    "bytes16": lambda n: (n * 3**60).to_bytes(16),
    "bytes": lambda n: b"/shop/%02d/" % (n // 100) + b"x" * (n % 100) if n else b"",
}


def check_reads(tree, model, backend, span):
    key_of, dtype = KEYS[model.key_dtype], model.key_dtype
    lows = [random.integers(0, span, count) for count in lengths(12)]
    highs = [np.clip(own + random.choice([-9, 0, 30, span], len(own)), 0, span) for own in lows]
    plain = [[key_of(number) for number in ends[RANK].tolist()] for ends in (lows, highs)]
    ends = [backend.keys(keys, dtype) for keys in plain]
    for name in ("get", "ceil", "floor"):
        assert backend.read(*getattr(tree, name)(ends[0])) == lists(*getattr(model, name)(plain[0])), name
    for page in [(None, False), (span // 2, True), (3, False)]:
        assert backend.read(*tree.range(*ends, *page)) == lists(*model.range(*plain, *page)), page
    assert backend.read(tree.count(*ends)) == lists(model.count(*plain))
    for reduction in ("sum", "min", "max"):
        assert backend.read(tree.reduce(*ends, reduction)) == lists(model.reduce(*plain, reduction))
    if dtype == "bytes":
        for page in [(None, False), (700, True)]:
            prefixes = ["", "/shop/1", "/shop/07/xx", "/t"]
            assert lists(*tree.scan_prefix(prefixes, *page)) == lists(*model.scan_prefix(prefixes, *page))
    assert len(tree) == len(model)


def a_tree_follows_a_plain_one(backend, folder):
    # Two ranks, which have a core each in CI, try every type.
    for dtype in KEYS if SIZE == 2 or backend.device != "cpu" else ["int64", "bytes"]:
        key_of = KEYS[dtype]
        tree = ShardedVersionedBTree(dtype, "int32", backend.device)
        model, held = lw.VersionedBTree(dtype, "int32", "cpu"), []
        check_reads(tree, model, backend, 3000)
        for turn, call in enumerate(
            ["insert", "insert_returning", "erase", "insert_if_absent", "erase_returning"]
        ):
            # The keys drift upward, so the shards' ranges must follow.
            numbers = [random.integers(300 * turn, 600 * (turn + 1), count) for count in lengths(500)]
            batches = [list(map(key_of, own.tolist())) for own in numbers]
            keys = [key for batch in batches for key in batch]
            values = [] if "erase" in call else [random.integers(-99, 99, len(keys)).tolist()]
            own_values = [backend.array(own, "int32") for own in own_part(values, batches)]
            results = getattr(tree, call)(backend.keys(batches[RANK], dtype), *own_values)
            if call == "insert_if_absent":
                check_absent(backend.read(*results), model, batches, *values)
            elif expected := getattr(model, call)(keys, *values):
                assert backend.read(*results) == own_part(lists(*expected), batches)
            if turn % 2 == 1:
                held.append((tree.snapshot(), model.snapshot()))
        tree.erase_range(key_of(100 * RANK), key_of(100 * RANK + 90))
        for rank in range(SIZE):
            model.erase_range(key_of(100 * rank), key_of(100 * rank + 90))
        tree.rebalance()
        for sharded, plain in [(tree, model), *held]:
            check_reads(sharded, plain, backend, 3000)
            assert joined(pairs_of(sharded)) == pairs_of(plain)
        assert lists(*tree.ceil([None, key_of(0)])) == lists(*model.ceil([None, key_of(0)]))

        tree.restore(held[0][0])
        tree.validate()
        tree.save(folder / "tree")
        loaded = ShardedVersionedBTree.load(folder / "tree", backend.device)
        assert joined(pairs_of(loaded)) == pairs_of(held[0][1])


def ascending_keys_stay_even(backend, folder):
    tree, snapshots = ShardedVersionedBTree("int64", "float32", backend.device), []
    for end in range(3000, 30_001, 3000):
        keys = np.arange(end - 3000 + RANK, end, SIZE)
        tree.insert(backend.array(keys), backend.array(keys, "float32"))
        snapshots.append(tree.snapshot())
        assert max(tree.shard_lens) <= 1.25 * end / SIZE + 64
    tree.erase_range(0, 19_999)
    assert max(tree.shard_lens) <= 1.25 * 10_000 / SIZE + 64
    for snapshot in snapshots:
        with snapshot:
            assert snapshot.range([0], [10**9])[1].tolist() == list(range(len(snapshot)))
    with pytest.raises(ValueError, match="released"):
        snapshots[0].get([1])

    tree.insert([29_999], [-np.nan])
    assert all(np.isnan(tree.reduce([0], [10**9], kind)[0]) for kind in ("sum", "min", "max"))
    # New values for one shard's keys move nothing.
    before = tree.shard_lens
    tree.insert(np.arange(20_000, 22_000), np.zeros(2000, "float32"))
    assert tree.shard_lens == before
    tree.clear()
    assert len(tree) == 0


def an_index_follows_a_plain_one(backend, folder):
    def draw(count, shape):
        return (
            random.integers(0, 256, (count, 8), "uint8")
            if "bits" in shape
            else random.normal(size=(count, 12)).astype("float32")
        )

    for shape, names in [
        ({"dims": 12, "metric": "cosine"}, int),
        ({"dims": 12, "dtype": "float16"}, lambda n: f"row {n}" if n % 3 else str(n)),
        ({"bits": 64, "metric": "tanimoto"}, int),
    ]:
        index, model = (
            ShardedVectorIndex(**shape, device=backend.device),
            lw.VectorIndex(**shape, device="cpu"),
        )
        dtype = "uint8" if "bits" in shape else "float32"
        assert index.search(draw(2, shape), 3)[0].shape == (2, 0)
        for call in ["add", "upsert", "add", "delete", "upsert"]:
            counts = [60, *lengths(150)[1:]]
            batches = [[names(n) for n in random.integers(0, 400, count).tolist()] for count in counts]
            ids = [name for batch in batches for name in batch]
            vectors = draw(len(ids), shape)
            own = backend.array(*own_part([vectors], batches), dtype)
            if call == "add":
                assert backend.read(index.add(own)) == own_part(lists(model.add(vectors)), batches)
            elif call == "upsert":
                assert sum(joined([index.upsert(batches[RANK], own)])) == model.upsert(ids, vectors)
            else:
                assert lists(index.delete(batches[RANK])) == own_part(lists(model.delete(ids)), batches)
            assert len(index) == len(model)
            assert lists(*index.get(batches[RANK])) == lists(*model.get(batches[RANK]))

        queries = [draw(count, shape) for count in lengths(9)][RANK]
        some = [names(n) for n in range(RANK, 400, 9)]
        for k, options in [
            (5, {}),
            (10**4, {}),
            (3 + RANK, {"among": some}),
            (4, {"among_each": [some[:n] for n in range(len(queries))]}),
        ]:
            ours, plain = (
                index.search(backend.array(queries, dtype), k, **options),
                model.search(queries, k, **options),
            )
            np.testing.assert_allclose(host(ours[0]), plain[0], rtol=1e-12, atol=1e-14)
            assert "bits" in shape or lists(ours[1]) == lists(plain[1])
        ours, plain = index.within(queries, 0.6, limit=20), model.within(queries, 0.6, limit=20)
        assert ours[0].tolist() == plain[0].tolist()
        np.testing.assert_allclose(ours[1], plain[1], rtol=1e-12, atol=1e-14)

        assert index._has_text == (names is not int)
        index.save(folder / "index")
        loaded = ShardedVectorIndex.load(folder / "index", backend.device)
        assert sorted((str(name), row) for name, row in joined(pairs_of(loaded))) == sorted(
            (str(name), row) for name, row in pairs_of(model)
        )
        vector = draw(1, shape)
        assert joined(loaded.add(vector[: RANK == 0]).tolist()) == model.add(vector).tolist()


def bad_input_on_one_rank_raises_on_all(backend, folder):
    def fails(kind, cause, call, good, bad):
        with pytest.raises(kind, match=f"rank {SIZE - 1}: .*{cause}"):
            call(*(bad if IS_LAST else good))

    device = backend.device
    fails(TypeError, "keys can't be", ShardedCuckooMap, ("int64", "int64", device), ("int8", "int64", device))
    fails(ValueError, "tpu", ShardedCuckooMap, ("int64", "int64", device), ("int64", "int64", "tpu"))
    table, tree = (kind("int64", "int64", device) for kind in (ShardedCuckooMap, ShardedVersionedBTree))
    for own in (table, tree):
        fails(TypeError, "1.5", own.insert, ([1], [1]), ([1.5], [1]))
        fails(OverflowError, "fit", own.get, ([1],), ([2**63],))
        fails(ValueError, "length", own.insert, ([1], [1]), ([1, 2], [1]))
        fails(ValueError, "null", own.erase, ([1],), ([None],))
        assert len(own) == 0
    fails(ValueError, "negative", tree.range, ([1], [2], 1), ([1], [2], -1))
    words = ShardedVersionedBTree("bytes", "int32", device)
    fails(ValueError, "offsets", words.get, ([],), (lw.ByteStrings([0, 9], b"ab"),))
    with pytest.raises(ValueError, match="32,?768"):
        words.insert([b"a" * 40_000 if IS_LAST else b"b"], [1])

    words.insert([b"a"], [1])
    fails(ValueError, "32,?768", words.erase_range, (b"", b"z"), (b"", b"z" * 40_000))
    assert words.get(np.array([b"a"]))[1].all() and b"a" in words
    words.clear()
    assert table.get(np.array([5])[::-1])[1].tolist() == [False]

    index, rows = ShardedVectorIndex(2, device=device), np.ones((50, 2), "float32")
    spoilt = np.where(np.arange(50)[:, None] == 41, np.float32("nan"), rows)
    fails(ValueError, "dimensions", index.add, (rows,), (np.ones((1, 3), "float32"),))
    fails(ValueError, "row 41", index.add, (rows,), (spoilt,))
    fails(ValueError, "row 41", index.search, (rows, 1), (spoilt, 1))
    assert len(index) == len(words) == len(index.export()[0]) == 0

    if SIZE > 1:
        tree.insert([1], [1])
        for call in (tree.clear, lambda: table.get([1]), lambda: tree.range([1], [2], 5)):
            with pytest.raises(ValueError, match="same call"):
                call() if IS_LAST else tree.range([1], [2])
        assert tree.get([1])[1].all()


def one_full_rank_stops_the_write_on_all(backend, folder):
    limit, keys = 1 << 18 if IS_LAST else None, np.arange(RANK, 300_000, SIZE)
    for kind in (ShardedCuckooMap, ShardedVersionedBTree):
        own = kind("int64", "int64", backend.device, limit)
        own.insert(keys[:500] * 1000, keys[:500])
        before = pairs_of(own)
        with pytest.raises(MemoryError, match=f"rank {SIZE - 1}"):
            own.insert(keys + 10**9, -keys)
        assert sorted(pairs_of(own)) == sorted(before)
        own.validate()

        # A shard that is quite full can still be emptied.
        with pytest.raises(MemoryError):
            for start in range(0, len(keys), 400):
                own.insert(keys[start : start + 400] + 10**9, keys[start : start + 400])
        own.erase(own.export()[0])
        assert len(own) == 0
        own.insert([5], [6])

    index = ShardedVectorIndex(16, device=backend.device, memory_limit=limit)
    index.upsert([RANK], np.ones((1, 16), "float32"))
    with pytest.raises(MemoryError, match=f"rank {SIZE - 1}"):
        index.upsert(keys[:20_000], np.zeros((20_000, 16), "float32"))
    assert len(index) == SIZE
    assert index.search(np.ones((1, 16), "float32"), 9)[0].tolist() == [[0] * SIZE]


def an_erase_that_fails_on_one_rank_is_undone_on_all(backend, folder):
    tree, keys = ShardedVersionedBTree("int64", "int64", backend.device), np.arange(RANK, 9000, SIZE)
    tree.insert(keys, keys)
    tree.rebalance()
    before, lack = sorted(pairs_of(tree)), lw.DeviceFullError("no scratch")
    for method, call in [
        ("erase", lambda: tree.erase(keys)),
        ("_erase_between", lambda: tree.erase_range(10, 8990)),
        ("clear", tree.clear),
    ]:
        failing = mock.Mock(side_effect=lack) if IS_LAST else getattr(tree._local, method)
        with mock.patch.object(tree._local, method, failing), pytest.raises(lw.DeviceFullError):
            call()
        assert sorted(pairs_of(tree)) == before and len(tree) == 9000

    # No shard has room for a transaction, and only the last has no scratch either.
    clear = mock.Mock(side_effect=lack) if IS_LAST else tree._local.clear
    with (
        mock.patch.object(tree._store, "transaction", side_effect=MemoryError),
        mock.patch.object(tree._local, "clear", clear),
        pytest.raises(lw.PartlyAppliedError if SIZE > 1 else lw.DeviceFullError),
    ):
        tree.clear()
    assert len(tree) > 0 and len(pairs_of(tree)) == (len(tree) if IS_LAST else 0)
    tree.clear()
    assert len(tree) == 0


def any_allocation_may_fail(backend, folder):
    """The last rank's nth buffer is refused, for each n until the call succeeds."""
    table, tree = (
        kind("int64", "int64", backend.device) for kind in (ShardedCuckooMap, ShardedVersionedBTree)
    )
    # One rank sends all, so the others' first guess at their room is too small.
    keys, new_empty = np.arange(0 if RANK else 2000), torch.Tensor.new_empty
    for own, call in [
        (table, lambda: table.insert_if_absent(keys, keys)),
        (table, lambda: table.insert(keys, -keys)),
        (table, lambda: table.get(keys)),
        (tree, lambda: tree.insert_returning(keys, keys)),
        (tree, lambda: tree.range([0], [10**6])),
    ]:
        before = sorted(pairs_of(own))
        for refused in range(200):
            count = iter(range(10**6))

            def allocate(*arguments, count=count, refused=refused, **options):
                if next(count) == refused and IS_LAST:
                    raise torch.OutOfMemoryError("refused")
                return new_empty(*arguments, **options)

            try:
                with mock.patch.object(torch.Tensor, "new_empty", allocate):
                    call()
                break
            except MemoryError:
                assert sorted(pairs_of(own)) == before
        assert refused > 0 and len(own) == 2000

    # A rank that can't answer sends other bytes, even where its keys are narrower than the answers.
    for own in (table, ShardedCuckooMap("int32", "int64", backend.device)):
        for fails_at in (0, 1):
            outcomes = [table._local.get(torch.tensor([0]))] * 2
            outcomes[fails_at] = lw.DeviceFullError("no room for answers")
            lack = mock.Mock(side_effect=outcomes) if IS_LAST else own._local.get
            with mock.patch.object(own._local, "get", lack), pytest.raises(MemoryError, match="for answers"):
                own.get(np.arange(500, dtype=own.key_dtype))

    # The device has room for the keys, and then none for scratch.
    lack = mock.Mock(side_effect=lw.DeviceFullError("no scratch")) if IS_LAST else table._local.insert
    with mock.patch.object(table._local, "insert", lack), pytest.raises(lw.PartlyAppliedError) as raised:
        table.insert(keys % 900 + 5000, keys)
    assert raised.value.skipped == (~table.contains(keys % 900 + 5000)).nonzero()[0].tolist()


def checkpoints_load_on_other_ranks(backend, folder):
    keys, path = np.arange(RANK, 9000, SIZE), folder / "pairs"
    fewer = dist.new_group(list(range(max(1, SIZE - 1))), TIMEOUT)
    for kind in (ShardedCuckooMap, ShardedVersionedBTree):
        own = kind("int64", "int64", backend.device)
        own.save(path)
        assert len(kind.load(path, backend.device)) == 0
        own.insert(keys, -keys)
        with mock.patch.object(kind, "_piece_rows", return_value=1000):
            own.save(path)
            if RANK < max(1, SIZE - 1):
                kind.load(path, backend.device, group=fewer).save(path)
        dist.barrier()
        loaded = kind.load(path, backend.device)
        assert sorted(joined(pairs_of(loaded))) == [(key, -key) for key in range(9000)]
        assert max(loaded.shard_lens) < 1.1 * 9000 / SIZE
        assert len(list(path.iterdir())) == 2

    with own.snapshot() as before:
        own.clear()
        before.save(path)
    # The last rank's disk is full.
    own.insert(keys, keys)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000 if IS_LAST else limits[0], limits[1]))
    for target in (path, folder / "never"):
        with pytest.raises(OSError, match="too large"):
            own.save(target)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert kind.load(path, backend.device).get([8])[0].tolist() == [-8]
    assert not list(folder.glob("*never*")) and len(list(path.iterdir())) == 2

    given = folder / "given"
    (given / ("pieces-" + "0" * 16)).mkdir(parents=True, exist_ok=True)
    inode = given.stat().st_ino
    dist.barrier()
    own.save(given)
    assert (given.stat().st_ino, len(list(given.iterdir()))) == (inode, 2)
    with pytest.raises(FileExistsError):
        own.save(folder)
    with pytest.raises(FileNotFoundError):
        kind.load(folder / "never")
    with pytest.raises(ValueError, match="holds a ShardedVersionedBTree"):
        ShardedCuckooMap.load(path)
    for file in (next(path.glob("*/0-0.npz")), path / _checkpoints.MANIFEST):
        whole = file.read_bytes()
        for damaged in (whole[:-30], whole[:99] + bytes([whole[99] ^ 1]) + whole[100:]):
            dist.barrier()
            if RANK == 0:
                file.write_bytes(damaged)
            dist.barrier()
            with pytest.raises(OSError, match="damaged"):
                kind.load(path, backend.device)


def the_first_format_loads(backend, folder):
    saved = Path(__file__).with_name("checkpoints-1")
    assert lists(*ShardedCuckooMap.load(saved / "map", backend.device).get([1, 2, 9])) == [
        [0.5, 1.5, 0],
        [True, True, False],
    ]
    tree = ShardedVersionedBTree.load(saved / "tree", backend.device)
    assert joined(pairs_of(tree)) == [(b"", 0), (b"ash", 1), (b"elm", 2)]
    index = ShardedVectorIndex.load(saved / "index", backend.device)
    assert lists(*index.search([[3, 3]], 3)) == [[[1, 13, 18]], [["work", "0", "home"]]]
    assert (index.metadata, joined(index.add([[1, 1]] if RANK == 0 else []).tolist())) == (
        {"model": "toy"},
        [1],
    )


def die_while_saving(backend, folder):
    # torchrun would stop the others before they could show that they raise.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    tree, keys = ShardedVersionedBTree("int64", "int64", backend.device), np.arange(RANK, 6000, SIZE)
    tree.insert(keys, keys)
    tree.save(folder / "tree")
    tree.insert(keys, -keys)
    if IS_LAST:
        _checkpoints.sync = lambda path: os.kill(os.getpid(), signal.SIGKILL)
    start = time.monotonic()
    with pytest.raises(RuntimeError):
        tree.save(folder / "tree")
    (folder / f"raised-{RANK}").write_text(str(time.monotonic() - start))
    os._exit(1)


def a_save_may_stop_anywhere(backend, folder):
    """Rank 0's folder is copied before each of its changes to the disk, as a kill there would leave it."""
    table, keys, root = (
        ShardedCuckooMap("int64", "int64", backend.device),
        np.arange(RANK, 600, SIZE),
        folder / "stops",
    )
    (root / "own").mkdir(parents=True, exist_ok=True)
    copies = []

    def after_a_copy(change):
        def call(*arguments, **options):
            if RANK == 0:
                copies.append((generation, shutil.copytree(root / "own", root / str(len(copies)))))
            return change(*arguments, **options)

        return call

    with (
        mock.patch.object(_checkpoints, "sync", after_a_copy(_checkpoints.sync)),
        mock.patch.object(os, "replace", after_a_copy(os.replace)),
    ):
        for generation in (1, 2):
            table.insert(keys, np.full(len(keys), generation))
            table.save(root / "own/map")
    for generation, copy in joined(copies):
        if (copy / "map").exists():
            values = ShardedCuckooMap.load(copy / "map", backend.device).get(np.arange(600))[0]
            assert set(values) in ({generation}, {max(1, generation - 1)})
        else:
            assert generation == 1
        dist.barrier()
        table.save(copy / "map")
        assert (len(list(copy.iterdir())), len(list((copy / "map").iterdir()))) == (1, 2)


def restart(backend, folder):
    tree = ShardedVersionedBTree.load(folder / "tree", backend.device)
    assert joined(pairs_of(tree)) == [(key, key) for key in range(6000)]
    tree.save(folder / "tree")
    assert len(list((folder / "tree").iterdir())) == 2


FOR_EACH_LIBRARY = [a_map_follows_a_plain_one, a_tree_follows_a_plain_one, an_index_follows_a_plain_one]
ONCE = [
    hot_keys_travel_once,
    ascending_keys_stay_even,
    bad_input_on_one_rank_raises_on_all,
    one_full_rank_stops_the_write_on_all,
    an_erase_that_fails_on_one_rank_is_undone_on_all,
    any_allocation_may_fail,
    checkpoints_load_on_other_ranks,
    a_save_may_stop_anywhere,
    the_first_format_loads,
]


def main(transport, device, libraries, folder, *names):
    dist.init_process_group(transport, timeout=TIMEOUT)
    backends = [Backend(library, device) for library in libraries.split(",")]
    checks = [(check, backend) for check in FOR_EACH_LIBRARY for backend in backends] + [
        (check, backends[0]) for check in ONCE
    ]
    for check, backend in [(globals()[name], backends[0]) for name in names] or checks:
        start = time.monotonic()
        check(backend, Path(folder))
        if RANK == 0:
            print(
                f"passed {check.__name__} with {backend.library} in {time.monotonic() - start:.1f} s",
                flush=True,
            )
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Factorize, isin and joins."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native
from ._convert import Array, count_or_all
from ._devices import open_device
from ._fields import UNTYPED, AnyKeys, Fields, FieldType, keys_from
from ._libraries import Context, lend
from ._nulls import Nullable
from ._structure import Structure


def context_for(device: Any, first: Fields, *others: Fields) -> Context:
    """A function runs where its inputs are, unless it is told."""
    where = next((keys.gpu for keys in (first, *others) if keys.gpu), "cpu")
    return first.library.context(open_device(where if device is None else device))


def factorize(
    keys: AnyKeys, *, return_index: bool = False, return_counts: bool = False, device: Any = None
) -> tuple[Any, ...]:
    """Each row's code, and the distinct keys in order of first appearance. A null's code is -1.

    On request it also gives each key's first row, and then its count. Zeroes of either sign are one key, and so
    are all NaNs. It runs where the keys are, or on `device`.

    >>> import lanework as lw
    >>> codes, uniques = lw.factorize([70, 30, None, 70])
    >>> codes.tolist(), uniques.tolist()
    ([0, 1, -1, 0], [70, 30])
    """
    given = Fields(keys)
    context = context_for(device, given)
    codes, uniques, first_rows, counts = _native.factorize(
        context.stream, given.lend(context, given.types), bool(return_counts)
    )
    extras = [first_rows] * bool(return_index) + ([] if counts is None else [counts])
    return (
        context.result(codes),
        keys_from(context, given.types, uniques, given.is_tuple),
        *context.results(*extras),
    )


def isin(keys: AnyKeys, among: AnyKeys, *, device: Any = None) -> Array:
    """Whether each of `keys` is one of `among`. Keys are as for `factorize`, and a null is none of them.

    >>> import lanework as lw
    >>> lw.isin(["ash", "elm"], ["oak", "ash"]).tolist()
    [True, False]
    """
    asked, held = Fields(keys), Fields(among, "among")
    context, types = context_for(device, asked, held), asked.common_types(held)
    found = _native.isin(context.stream, asked.lend(context, types), held.lend(context, types))
    return context.bools(found, len(asked.fields[0].data))


def join(left: AnyKeys, right: AnyKeys, how: str = "inner", *, device: Any = None) -> tuple[Array, Array]:
    """The left and the right row of every pair whose keys are equal. A "left" join pairs any other left row with -1.

    A result that doesn't fit is a `MemoryError` that gives its size. A `MultiMap` can count it, or give it in pieces.

    >>> import lanework as lw
    >>> [rows.tolist() for rows in lw.join([7, 8], [7, 9, 7], how="left")]
    [[0, 0, 1], [0, 2, -1]]
    """
    one, other = Fields(left, "left"), Fields(right, "right")
    context, types = context_for(device, one, other), one.common_types(other)
    return context.results(
        *_native.join(context.stream, one.lend(context, types), other.lend(context, types), how)
    )


def take(column: AnyKeys, rows: Array, *, device: Any = None) -> tuple[Any, Array]:
    """A column's cells at `rows`, such as a join's, and whether each is valid. Row -1 gives a null, which holds 0.

    >>> import lanework as lw
    >>> names, valid = lw.take(["ash", "elm"], [1, -1])
    >>> names.to_list(), valid.tolist()
    ([b'elm', b''], [True, False])
    """
    cells = Fields(column, "the column")
    context, kind = context_for(device, cells, Fields(rows, "rows")), cells.types[0]
    (lent,) = cells.lend(context, [kind])
    taken, valid = _native.take(context.stream, lent, lend(context, rows, "int64", "rows"))
    return kind.result(context, taken), context.result(valid)


class Factorizer(Structure[_native.Factorizer]):
    """Gives keys dense codes that never change. The first batch fixes their types.

    >>> import lanework as lw
    >>> ids = lw.Factorizer()
    >>> ids.factorize([70, 30]).tolist(), ids.factorize([50, 70]).tolist()
    ([0, 1], [2, 0])
    >>> ids.get([30, 40]).tolist(), ids.uniques().tolist()
    ([1, -1], [70, 30, 50])
    """

    def __init__(self, device: Any = None, memory_limit: int | None = None) -> None:
        super().__init__(device, memory_limit=memory_limit)
        self._native = _native.Factorizer(self._stream, count_or_all(memory_limit, "memory_limit"))
        self._types: list[FieldType] = []
        self._is_tuple, self._first_batch = False, threading.Lock()

    def factorize(self, keys: AnyKeys) -> Array:
        """Each key's code, or -1 for a null. New keys get the next codes, in order of first appearance."""
        given = Fields(keys)
        if not self._types:
            with self._first_batch:
                if not self._types:
                    # A column of no type has only nulls, and so adds no key.
                    is_typed = all(kind.dtype != UNTYPED for kind in given.types)
                    codes = self._codes(given, is_typed)
                    self._is_tuple, self._types = given.is_tuple, given.stored_types * is_typed
                    return codes
        return self._codes(given, True)

    def get(self, keys: AnyKeys) -> Array:
        """Each key's code, or -1 if it has none. It adds no key."""
        return self._codes(Fields(keys), False)

    def uniques(self, *, like: Array = None) -> AnyKeys:
        """Each code's key, as arrays of `like`'s library."""
        context = self._context(like)
        if not self._types:
            return context.filled(context.output((0,), "int64"))
        return keys_from(context, self._types, self._native.uniques(context.stream), self._is_tuple)

    def _codes(self, keys: Fields, adds_keys: bool) -> Array:
        context = self._context(keys.like)
        return context.result(
            context.grow(self._native.codes, keys.lend(context, self._types or keys.types), adds_keys)
        )

    def _contents(self) -> tuple[Any, ...]:
        return (self.uniques(),) if self._types else ()

    def _load(self, *contents: Any) -> None:
        for uniques in contents:
            self.factorize(uniques)


class MultiMap(Structure[_native.MultiMap]):
    """A map from each key to all the rows that have it: the right side of any number of joins. It never changes.

    >>> import lanework as lw
    >>> orders = lw.MultiMap([5, 9, 5, 5])
    >>> matches = orders.probe([9, 1, 5])
    >>> len(matches), matches.offsets().tolist()
    (4, [0, 1, 1, 4])
    >>> [right.tolist() for _, right in matches.pieces(3)]
    [[1, 0, 2], [3]]
    """

    def __init__(self, keys: AnyKeys, device: Any = None) -> None:
        given = Fields(keys)
        super().__init__(given.gpu if device is None else device)
        context, self._types, self._is_tuple = self._context(given.like), given.stored_types, given.is_tuple
        self._native = context.grow(_native.MultiMap, given.lend(context, self._types))

    def probe(self, keys: AnyKeys, how: str = "inner") -> "Matches":
        """Finds and counts the matches of each key, and writes none of them out."""
        given = Fields(keys)
        given.check_columns(len(self._types))
        context, built = self._context(given.like), self._native
        if any(kind.dtype == UNTYPED for kind in self._types):
            # It has no keys, and so matches none of any type.
            types = given.types
            built = _native.MultiMap(context.stream, Fields(([],) * len(types)).lend(context, types))
        else:
            types = self._types
        return Matches(self, given, built.probe(context.stream, given.lend(context, types), how))

    def join(self, keys: AnyKeys, how: str = "inner") -> tuple[Array, Array]:
        """As `lanework.join`, with `keys` on the left. Pairs are in order of their left rows, then their right."""
        return self.probe(keys, how).pairs()

    def uniques(self, *, like: Array = None) -> AnyKeys:
        """The distinct keys, in order of first appearance."""
        context = self._context(like)
        return keys_from(context, self._types, self._native.uniques(context.stream), self._is_tuple)

    def _contents(self) -> tuple[Any, ...]:
        uniques = self.uniques()
        codes, (numbers, rows) = np.full(len(self), -1), self.join(uniques)
        codes[rows] = numbers
        return uniques, codes

    def __setstate__(self, state: dict[str, Any]) -> None:
        uniques, codes = state["contents"]
        is_tuple = isinstance(uniques, tuple)
        keys = tuple(Nullable(*take(column, codes)) for column in (uniques if is_tuple else [uniques]))
        MultiMap.__init__(self, keys if is_tuple else keys[0], **state["options"])


class Matches:
    """A join whose pairs are counted, and not yet written out. `len` gives their number.

    Its results are arrays of the library of the keys that were probed.
    """

    def __init__(self, built: MultiMap, keys: Fields, native: _native.Matches) -> None:
        self._library, self._device, self._native = keys.library, built._device, native

    def __len__(self) -> int:
        return self._native.len()

    def __repr__(self) -> str:
        return f"Matches({len(self)} pairs)"

    def offsets(self) -> Array:
        """Left row `i` has the pairs from `offsets[i]` to before `offsets[i + 1]`."""
        context = self._library.context(self._device)
        return context.result(self._native.offsets(context.stream))

    def pairs(self) -> tuple[Array, Array]:
        """The left and the right rows of all the pairs."""
        return self.piece(0, len(self))

    def piece(self, start: int, stop: int) -> tuple[Array, Array]:
        """Those of the pairs from `start` to before `stop`."""
        context = self._library.context(self._device)
        return context.results(
            *self._native.piece(context.stream, count_or_all(start, "start"), count_or_all(stop, "stop"))
        )

    def pieces(self, most: int) -> Iterator[tuple[Array, Array]]:
        """All the pairs, in pieces of at most `most`. Each is written when it is asked for."""
        if most < 1:
            raise ValueError(f"a piece must have room for a pair, and most is {most}")
        return (self.piece(start, min(start + most, len(self))) for start in range(0, len(self), most))

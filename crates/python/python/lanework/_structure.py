"""What all structures share."""

from typing import Any, Generic, Protocol, TypeVar

from ._convert import Array
from ._devices import open_device
from ._keys import KeyForm, Keys, KeyType
from ._libraries import NUMPY, Context, Library, library_of
from ._native import Stream
from ._nulls import Nullable
from ._strings import ByteStrings
from ._wide import WideKeys


class Counted(Protocol):
    def len(self, stream: Stream, /) -> int: ...


Native = TypeVar("Native", bound=Counted)


def first_array(column: Any) -> Any:
    """What decides the library of a call's results."""
    if isinstance(column, ByteStrings | WideKeys):
        return column.data
    if isinstance(column, Nullable):
        return first_array(column.values)
    return first_array(column[0]) if isinstance(column, tuple) and column else column


class Structure(Generic[Native]):
    """It pickles as its constructor's arguments and its contents."""

    _native: Native
    _framework: Library = NUMPY

    def __init__(self, device: Any, **options: Any) -> None:
        self._device = open_device(device)
        self._options = options

    @property
    def device(self) -> str:
        """`"cpu"` or `"cuda:N"`."""
        return self._device.name

    def _context(self, like: Any = None) -> Context:
        """With no framework's array, a call follows the last that had one. So it joins that one's capture, and
        comes after its replays."""
        library = library_of(like)
        if library is NUMPY:
            if (inner := first_array(like)) is not like:
                return self._context(inner)
            return self._framework.context(self._device).for_numpy()
        context = library.context(self._device)
        self._framework = library
        return context

    def _own_context(self) -> Context:
        """For a call with no array in or out."""
        return self._framework.context(self._device)

    @property
    def _stream(self) -> Stream:
        return self._own_context().stream

    def __len__(self) -> int:
        """It waits for the stream."""
        return self._native.len(self._stream)

    def __repr__(self) -> str:
        shown = {name: value for name, value in self._options.items() if value is not None}
        shown["device"] = self.device
        try:
            shown["len"] = len(self)
        except (RuntimeError, ValueError):
            pass
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def _contents(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _load(self, *contents: Any) -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {"options": {**self._options, "device": self.device}, "contents": self._contents()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["options"])
        self._load(*state["contents"])


class Keyed(Structure[Native]):
    _keys: KeyForm

    @property
    def key_dtype(self) -> KeyType:
        """The name of the keys' type, or a tuple of names."""
        return self._keys.dtype

    def _look_up(self, context: Context, keys: Any, count: int, values: Any) -> Array:
        """Fills the values, if there are any, and says which keys were found."""
        raise NotImplementedError

    def contains(self, keys: Keys) -> Array:
        """Whether each key is present."""
        context = self._context(keys)
        asked, count = self._keys.lend(context, keys)
        return self._look_up(context, asked, count, None)

    def __contains__(self, key: Any) -> bool:
        """For one key. It waits for the stream."""
        return bool(self.contains([key.item() if hasattr(key, "item") else key])[0])


class Map(Keyed[Native]):
    _value: str

    @property
    def value_dtype(self) -> str:
        """The name of the values' type."""
        return self._value

    def get(self, keys: Keys) -> tuple[Array, Array]:
        """Each key's value or 0, and whether it was found."""
        context = self._context(keys)
        asked, count = self._keys.lend(context, keys)
        values = context.output((count,), self._value)
        found = self._look_up(context, asked, count, values)
        return context.filled(values), found

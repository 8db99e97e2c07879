"""What stands in the place of everything that only PyTorch has."""

from typing import Any, NoReturn

from tilewise.errors import UnsupportedError


class NeedsPyTorch(UnsupportedError):
    """The code is for PyTorch itself, and goes beyond the part that runs on NumPy."""


def needs_pytorch(what: str) -> NeedsPyTorch:
    """Returns the error for `what`, which starts a sentence."""
    return NeedsPyTorch(
        f"{what} needs PyTorch, and only a part of PyTorch runs in a browser. Run this in the notebook."
    )


class Missing:
    """A name that can be imported and put in an annotation, but raises when it is used."""

    def __init__(self, name: str) -> None:
        vars(self)["_name"] = name

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise needs_pytorch(self._name)

    __call__ = __bool__ = __iter__ = __len__ = __getitem__ = __mro_entries__ = __enter__ = __exit__ = _refuse
    __float__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __lt__ = __gt__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return Missing(f"{self._name}.{name}")

    def __setattr__(self, name: str, value: object) -> None:
        raise needs_pytorch(f"{self._name}.{name}")

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __or__(self, other: object) -> "Missing":
        return self

    __ror__ = __or__

    def __repr__(self) -> str:
        return f"<{self._name}, which needs PyTorch>"


class MissingAttribute:
    """The same for a tensor's method or property."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, tensor: object, kind: object = None) -> Missing:
        if tensor is None:
            return Missing(self._name)
        raise needs_pytorch(self._name)

    def __set__(self, tensor: object, value: object) -> None:
        raise needs_pytorch(self._name)


def refuse_missing(value: object) -> None:
    """Raises if an argument is one of these names."""
    if isinstance(value, Missing):
        value._refuse()

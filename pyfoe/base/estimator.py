"""scikit-learn's estimator conventions, without depending on scikit-learn."""

import inspect
import math
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from pyfoe.base.errors import InputError, NotFittedError

Self = TypeVar("Self", bound="Estimator")
Seed = int | np.random.Generator | np.random.RandomState | None


class Estimator:
    """Settings are the constructor's keywords; what `fit` learns ends in an underscore."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; with `deep`, those of nested estimators too, as ``outer__inner``."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and isinstance(value, Estimator):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self: Self, **params: Any) -> Self:
        """Change settings, named as by `get_params`."""
        for key in sorted(params, key=len):
            if key not in self.get_params():
                raise InputError(
                    f"{type(self).__name__} has no parameter {key!r}; "
                    f"it has {', '.join(self._defaults())}"
                )
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("_") for name in vars(self))

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def generator(random_state: Seed) -> np.random.Generator:
    """A generator from any form of ``random_state`` that scikit-learn or NumPy takes."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the seed must be a non-negative integer or a generator, not {random_state!r}"
        ) from error


def check_count(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """`value` if it is an integer within low..high."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be an integer {_span(low, high)}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """`value` if it is a finite number within low..high."""
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a finite number {_span(low, high)}, not {value!r}")
    return float(value)


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"

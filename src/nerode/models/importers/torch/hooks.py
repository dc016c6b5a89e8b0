"""Reading and changing what the submodules of a PyTorch model return."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from nerode.base import InputError, did_you_mean, preview, split_at_commas
from nerode.models.cells.base import Tap


def submodules(module: nn.Module, names: str | Iterable[str]) -> dict[str, nn.Module]:
    """Finds submodules by the names that `named_modules` gives them, or that sites map to."""
    known = {name: part for name, part in module.named_modules(remove_duplicate=False) if name}
    chosen = split_at_commas(names) if isinstance(names, str) else list(names)
    paths = names if isinstance(names, Mapping) else {name: name for name in chosen}
    for name in paths.values() or [""]:
        if name not in known:
            hint = did_you_mean(name, known)
            hint = hint if len(hint) < 400 else f"It has {preview(known, 20)}."
            raise InputError(f"{type(module).__name__} has no submodule {name!r}. {hint}")
    return {site: known[name] for site, name in paths.items()}


@contextmanager
def tapping(parts: Mapping[str, nn.Module], tap: Tap) -> Iterator[None]:
    """Passes the first tensor that each part returns through `tap`, and then unhooks them."""

    def hook(name: str, module: nn.Module, arguments: Any, returned: Any) -> Any:
        return _with_first_tensor(returned, partial(tap, name), name)

    with ExitStack() as hooks:
        for name, part in parts.items():
            hooks.enter_context(part.register_forward_hook(partial(hook, name)))
        yield


def _with_first_tensor(returned: Any, change: Callable[[Tensor], Tensor], name: str) -> Any:
    if isinstance(returned, Tensor):
        return change(returned)
    if isinstance(returned, PackedSequence):
        padded, lengths = pad_packed_sequence(returned)
        changed = change(padded)
        if changed is padded:
            return returned
        return pack_padded_sequence(changed, lengths, enforce_sorted=False)
    if isinstance(returned, tuple | list) and returned:
        items = [_with_first_tensor(returned[0], change, name), *returned[1:]]
        return getattr(returned, "_make", type(returned))(items)
    if isinstance(returned, dict) and returned:
        first = next(iter(returned))
        returned[first] = _with_first_tensor(returned[first], change, name)
        return returned
    raise InputError(
        f"The submodule {name!r} returns {returned!r:.40}, not a tensor. Name another."
    )

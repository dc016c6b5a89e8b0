"""What a network is made of, as plain data that can be stored. Needs no torch."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt, model_validator

from nerode.base import did_you_mean
from nerode.models.cell_names import CELLS, cell_title
from nerode.models.reserved_rows import ReservedRows

Activation = Literal[
    "identity", "relu", "tanh", "sigmoid", "gelu", "silu", "elu", "selu", "leaky_relu", "softplus"
]

HeadActivation = Literal[Activation, "softmax", "log_softmax"]
"""An imported regression may end in a softmax."""

Masked = Literal["repeat", "zero", "read"]
TORCH_SLOPE = 0.01
"""The slope of torch's leaky ReLU, which is the one that a head has."""
# Sizes may come from a file, and their products must not overflow.
Width = Annotated[int, Field(gt=0, le=2**24)]
Window = Annotated[int, Field(gt=0, le=2**10)]


class CellActivation(BaseModel):
    """An activation inside a cell.

    Attributes:
        name: `hard_sigmoid` is slope * x + offset, held between 0 and 1.
        slope: Of a hard sigmoid.
        offset: Of a hard sigmoid.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: Activation | Literal["hard_sigmoid", "softsign"]
    slope: float = 0.2
    offset: float = 0.5

    def __str__(self) -> str:
        if self.name == "hard_sigmoid":
            return f"hard sigmoid ({self.slope:.3g} x + {self.offset:.3g})"
        return self.name


class Equations(BaseModel):
    """How an imported Elman, GRU or LSTM cell differs from torch's, which the defaults describe.

    Attributes:
        gate: The activation of the gates.
        candidate: That of the new content, and an Elman cell's only one.
        output: That which an LSTM applies to c.
        reset_before: Whether a GRU resets h before the recurrent product, not after it.
        peepholes: Whether an LSTM's gates also see c, through `weight_ch` (i, f, o).
        clip: The bound on the pre-activations of the gates and the candidate.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    gate: CellActivation = CellActivation(name="sigmoid")
    candidate: CellActivation = CellActivation(name="tanh")
    output: CellActivation = CellActivation(name="tanh")
    reset_before: bool = False
    peepholes: bool = False
    clip: float | None = Field(default=None, gt=0)

    def differences(self) -> list[str]:
        """Names each departure from torch's equations in a few words."""
        usual = Equations()
        found = {
            f"{self.gate} gates": self.gate != usual.gate,
            f"{self.candidate} activation": self.candidate != usual.candidate,
            f"{self.output} of c": self.output != usual.output,
            "reset before the product": self.reset_before,
            "peepholes": self.peepholes,
            f"clipped at {self.clip or 0:g}": self.clip is not None,
        }
        return [words for words, differs in found.items() if differs]


class CellSettings(BaseModel):
    """What a layer and a transducer both say of their cell.

    The window and the memory are fields, not `options`, because certificates hash them as such.

    Attributes:
        cell: A name in `CELLS`.
        hidden: The number of units in each layer and direction.
        window: For a QRNN, how many inputs the gates see, the current one included.
        memory_size: For a stack or a tape, its number of cells.
        memory_width: For a stack or a tape, the width of a cell.
        options: The values of the cell's own `Options`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    cell: str
    hidden: Width
    window: Window = 2
    memory_size: int = Field(default=64, gt=0, le=2**16)
    memory_width: int = Field(default=8, gt=0, le=2**10)
    options: dict[str, JsonValue] = Field(default_factory=dict)


class Layer(CellSettings):
    """One recurrent layer.

    Attributes:
        bias: Whether the gates have biases.
        bidirectional: Whether a second cell reads the input backwards.
        proj_size: For an LSTM, the width that h is projected to, or 0 for none.
        jump: For a tape, how far the head jumps. None means each input's own length.
        equations: For `rnn_tanh`, `gru` or `lstm`, those that replace torch's.
        input_activation: Applied to what the layer reads.
        input_slope: If that is a leaky ReLU, its slope below zero.
        masked: At a masked step, it keeps its state and repeats its last output (`repeat`) or
            gives zeros (`zero`); or it reads what the layer below gives (`read`).
    """

    bias: bool = True
    bidirectional: bool = False
    proj_size: Width | Literal[0] = 0
    jump: int | None = Field(default=None, ge=0, le=2**31)
    equations: Equations | None = None
    input_activation: Activation = "identity"
    input_slope: float = Field(default=TORCH_SLOPE, allow_inf_nan=False)
    masked: Masked = "repeat"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.cell not in CELLS:
            raise ValueError(f"there is no cell {self.cell!r}. {did_you_mean(self.cell, CELLS)}")
        for name, given in (("proj_size", self.proj_size), ("equations", self.equations)):
            if given and name not in CELLS[self.cell].uses:
                raise ValueError(f"the {self.title} cell has no {name}")
        if self.equations and self.proj_size:
            raise ValueError("a layer with equations has no proj_size")
        if self.options:
            CELLS[self.cell].Options(**self.options)
        return self

    def __str__(self) -> str:
        return f"{'bidirectional ' * self.bidirectional}{self.title} of {self.hidden:,} units"

    @property
    def title(self) -> str:
        """The cell's name in reports."""
        return cell_title(self.cell)

    @property
    def width(self) -> int:
        """The width of what the next layer reads, both directions together."""
        return (self.proj_size or self.hidden) * (2 if self.bidirectional else 1)

    @property
    def needs_length(self) -> bool:
        """Whether a step depends on how long the whole input is."""
        return CELLS[self.cell].needs_length(self)


class Head(BaseModel):
    """What turns the recurrent layers' h into logits. The default is one linear layer.

    Attributes:
        hidden: The widths of the hidden layers.
        activations: The activation between each hidden layer and the next linear layer.
        input_activation: The activation before the first linear layer.
        reads: `last_layer` is the last layer's final h, and `all_layers` that of every layer,
            joined first to last. `last_position` is the last layer's output at the last
            position, which differs from `last_layer` only in a backward half. `mean` and `max`
            pool the last layer's outputs over all positions.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    hidden: tuple[Width, ...] = ()
    activations: tuple[HeadActivation, ...] = ()
    input_activation: HeadActivation = "identity"
    reads: Literal["last_layer", "all_layers", "last_position", "mean", "max"] = "last_layer"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.activations) != len(self.hidden):
            raise ValueError("a head needs one activation for each hidden layer")
        return self

    @property
    def is_linear(self) -> bool:
        """Whether the logits are an affine function of what it reads."""
        return not self.hidden and self.input_activation == "identity"

    @property
    def pools(self) -> bool:
        """Whether it reads every position."""
        return self.reads in ("mean", "max")


class Architecture(ReservedRows):
    """A whole network: input, recurrent layers and head.

    Attributes:
        input: How symbols or values enter.
        input_size: The rows of the embedding or the width of the one-hot code, pad, start and
            end tokens included; or the number of real-valued features.
        embedding_size: The width of the embedding, or of a linear projection of real values.
        unused: The rows of any other tokens that are never read.
        mask_value: A step whose real values, or whose embedding, all equal this is masked.
        layers: The recurrent layers, from the input up.
        trained_initial: Whether the initial h and c are parameters, and not zeros.
        dropout: In training, the share dropped from the embedding and each layer's output.
        head: What reads the layers.
        outputs: The number of logits or predicted values.
    """

    input: Literal["embedding", "one_hot", "real"]
    input_size: Width
    embedding_size: Width | None = None
    unused: tuple[NonNegativeInt, ...] = ()
    mask_value: float | None = None
    layers: tuple[Layer, ...] = Field(min_length=1)
    trained_initial: bool = False
    dropout: float = Field(default=0.0, ge=0, lt=1)
    head: Head = Head()
    outputs: Width

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.input == "embedding" and self.embedding_size is None:
            raise ValueError("an embedding needs an embedding_size")
        if self.input == "one_hot" and self.embedding_size is not None:
            raise ValueError("one-hot input has no embedding_size")
        if self.input == "real" and self.reserved_rows:
            raise ValueError("real-valued input has no pad, start or end token")
        if self.input == "one_hot" and self.mask_value is not None:
            raise ValueError("one-hot input has no mask_value")
        if self.input != "real" and not self.symbols:
            raise ValueError("pad, start and end leave no row for a symbol")
        return self

    @property
    def row_count(self) -> int:
        return self.input_size

    @property
    def reserved_rows(self) -> frozenset[int]:
        return super().reserved_rows.union(self.unused)

    @property
    def symbols(self) -> int:
        """The size of the vocabulary, or 0 for real-valued input."""
        return 0 if self.input == "real" else self.input_size - len(self.reserved_rows)

    @property
    def bidirectional(self) -> bool:
        """Whether any layer reads backwards."""
        return any(layer.bidirectional for layer in self.layers)

    @property
    def skips_masked(self) -> bool:
        """Whether the logits are those of the input without its masked steps, if it has any."""
        shows_zeros = self.layers[-1].masked == "zero" and self.head.reads == "last_position"
        reads = any(layer.masked == "read" for layer in self.layers)
        return self.mask_value is None or not (reads or shows_zeros or self.masks_symbol)

    @property
    def masks_symbol(self) -> bool:
        """Whether a symbol of the alphabet is masked. `step` follows that mask too."""
        return self.mask_value is not None and self.input != "real"

    @property
    def causal(self) -> bool:
        """Whether the layers' state after a prefix is all that the head and later steps need."""
        looks_ahead = any(layer.bidirectional or layer.needs_length for layer in self.layers)
        return not (looks_ahead or self.head.pools)

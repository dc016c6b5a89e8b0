"""What a transducer is made of, as plain data that can be stored. Needs no torch."""

import math
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from nerode.models.architecture import CellSettings, Layer, Width, Window
from nerode.models.cell_names import CELLS
from nerode.models.reserved_rows import ReservedRows

_NOT_RECURRENT = ("transformer", "convolutional")


class TokenRows(ReservedRows):
    """The embedding of one side of a transducer, which has this many `symbols`."""

    symbols: Width
    start: NonNegativeInt | None = 0
    end: NonNegativeInt | None = 1

    @property
    def row_count(self) -> int:
        return self.symbols + len(self.reserved_rows)


class Blanks(BaseModel):
    """The method of Delétang et al. 2022: the output is read at blank tokens after the input.

    Attributes:
        scale: An input of n symbols is followed by ceil(scale * n) + offset blanks.
        offset: See `scale`.
        computation: How many computation tokens come before the blanks, for each input symbol.
        terminated: Whether the output ends with an end symbol, which takes a blank and may come
            early. Otherwise it fills the blanks exactly.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    scale: float = Field(ge=0, le=2**10)
    offset: int = Field(default=0, ge=0, le=2**16)
    computation: int = Field(default=0, ge=0, le=2**10)
    terminated: bool = False

    def count(self, length: int) -> int:
        """How many blanks follow an input of this length."""
        return math.ceil(self.scale * length) + self.offset


def memory_for(cell: str, source: int, target: int, blanks: Blanks | None) -> int:
    """Returns how many cells a stack or a tape needs for an input and output of these lengths."""
    steps = (
        source + 2 + (blanks.computation * source + blanks.count(source) if blanks else target + 1)
    )
    return CELLS[cell].size_for(steps)


class TransducerArchitecture(CellSettings):
    """A whole transducer.

    Attributes:
        cell: What the encoder and the decoder are made of: a name in `CELLS`, `transformer` or
            `convolutional`.
        source: The tokens that it reads.
        target: The tokens that it writes.
        embedding_size: The width of both embeddings. With `blanks` the input is one-hot instead.
        layers: The number of layers in the encoder, and in the decoder.
        attention: Whether a recurrent decoder has additive attention. Transformers and
            convolutional networks always have their own.
        bidirectional: Whether the encoder's cells also read backwards. The decoder then starts
            from the sum of both final states.
        dropout: In training, the fraction dropped from the embeddings and each layer's output.
        heads: For a Transformer, the number of attention heads.
        window: For a convolutional network or a QRNN, how many positions a layer sees.
        blanks: If set, one network reads the input and then blank tokens, and there is no decoder.
    """

    source: TokenRows
    target: TokenRows
    embedding_size: Width = 128
    hidden: Width = 128
    layers: int = Field(default=1, gt=0, le=2**10)
    attention: bool = False
    bidirectional: bool = False
    dropout: float = Field(default=0.0, ge=0, lt=1)
    heads: Width = 4
    window: Window = 3
    blanks: Blanks | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.has_cells:
            self.layer()  # Refuses an unknown cell.
        if self.target.start is None or self.target.end is None:
            raise ValueError("the target needs a start and an end token")
        if self.cell == "transformer" and self.hidden % self.heads:
            raise ValueError(f"a Transformer's width must be a multiple of its {self.heads} heads")
        if self.has_memory and (self.attention or self.bidirectional):
            raise ValueError(f"a {self.cell} has no attention, and reads one way")
        if self.blanks is None:
            if self.source.start is None and self.source.end is None and self.attends:
                raise ValueError("attention needs a start or an end token in the source")
        elif self.cell == "convolutional":
            raise ValueError("a convolutional network cannot reach its input from blank tokens")
        elif self.has_cells and (self.attention or self.bidirectional):
            raise ValueError("cells that write on blanks have no attention, and read one way")
        return self

    @property
    def has_cells(self) -> bool:
        """Whether it is recurrent."""
        return self.cell not in _NOT_RECURRENT

    @property
    def has_memory(self) -> bool:
        """Whether its cells drive a stack or a tape."""
        return self.has_cells and "memory_size" in CELLS[self.cell].uses

    @property
    def attends(self) -> bool:
        """Whether each output step attends to the positions of the input."""
        return self.blanks is None and (self.attention or not self.has_cells)

    def layer(self, *, bidirectional: bool = False) -> Layer:
        """Describes one layer of cells."""
        shared = self.model_dump(include=set(CellSettings.model_fields))
        return Layer(bidirectional=bidirectional, **shared)

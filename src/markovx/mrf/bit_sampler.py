"""Gibbs and Metropolis sweeps with a spin in each bit: the layout that `_kernels/spins.pyx` needs.

An odd periodic side joins two sites of one checkerboard colour. The sites on the last face of an
odd number of such axes therefore make two more colours.
"""

from __future__ import annotations

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._kernels import packing, widest_build
from markovx._kernels.layout import Floats
from markovx.mrf.aligned import LINE, aligned_zeros
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Labels
from markovx.mrf.pieces import even_cuts, in_pieces
from markovx.mrf.sampler import LocalSampler, State

_PART_LINES = 1 << 13
_PIECE_SPINS = 1 << 22
_BATCH_SPINS = 1 << 28


def fits_in_bits(energy: Energy) -> bool:
    """Return whether a model is a lattice with two labels, one strength of bond and one field."""
    is_simple = energy.is_lattice and energy.table.shape == (1, 2) and energy.n_sites > 1
    return is_simple and energy.has_one_strength


class BitSampler(LocalSampler):
    """A state is two halves of bits. Its first margin holds its sums over bonds and over spins."""

    def __init__(self, energy: Energy, metropolis: bool) -> None:
        axes = [axis for axis, side in enumerate(energy.shape) if side > 1]
        self._sides = sides = [energy.shape[axis] for axis in axes]
        periodic = [energy.periodic[axis] for axis in axes]
        self._strides = [prod(side | 1 for side in sides[i + 1 :]) for i in range(len(sides))]
        # A site's neighbours lie within a stride of it, and a vector within a line of its sites.
        margin = 3 + self._strides[0] // (16 * LINE)
        n_lines = -(-sides[0] * self._strides[0] // (16 * LINE))
        self._origin, self._half_bytes = 16 * LINE * margin, LINE * (n_lines + 2 * margin)
        self._rows = self._box()[0]

        colours = self._colours(periodic)
        faces = self._blank(2 * len(sides))
        for direction, face in enumerate(faces):
            packing.toggle(face, *self._box(direction))
        cuts = [LINE * (margin + cut) for cut in even_cuts(n_lines, _PART_LINES)]
        parts = [(colour, *span) for colour in range(2 * len(colours)) for span in pairwise(cuts)]
        self._stages = list(range(0, len(parts) + 1, len(cuts) - 1))

        least, greatest = energy.weight_range
        signs = self._signs(energy, axes) if least != greatest else None
        down, up = energy.table[0]
        field = (up - down) / 2
        self._kernel = widest_build("spins").Sweeper(
            sides, self._strides, periodic, faces, signs, colours,
            np.array(parts, dtype=np.intp), greatest / 2, field, metropolis,
        )  # fmt: skip
        half = energy.n_sites / 2
        self._offsets = np.array([energy.total_weight / 2 + half * (down + up), half, half])
        self._slopes = np.array([[abs(greatest) / 2, 0, 0], [field, -0.5, 0.5]])
        self.batch = max(_BATCH_SPINS // (energy.n_sites + 4096), 1)

    def _blank(self, count: int) -> Labels:
        """Return `count` pairs of empty halves."""
        return aligned_zeros((count, 2, self._half_bytes), np.uint8)

    def _box(self, direction: int | None = None) -> tuple[NDArray[np.intp], int]:
        """Return where the rows of the lattice start, or those of one face, and their length."""
        spans = [range(side) for side in self._sides]
        if direction is not None:
            axis, is_last = divmod(direction, 2)
            spans[axis] = spans[axis][-1:] if is_last else spans[axis][:1]
        starts: Any = np.array([self._origin + spans[-1].start])
        for span, stride in zip(spans[:-1], self._strides, strict=False):
            starts = np.add.outer(starts, np.arange(span.start, span.stop) * stride).ravel()
        return starts, len(spans[-1])

    def _colours(self, periodic: list[bool]) -> Labels:
        seams = [axis for axis, side in enumerate(self._sides) if side % 2 and periodic[axis]]
        colours = self._blank(2 if seams else 1)
        packing.toggle(colours[0], *self._box())
        for axis in seams:
            for colour in colours:
                packing.toggle(colour, *self._box(2 * axis + 1))
        return colours

    def _signs(self, energy: Energy, axes: list[int]) -> Labels:
        """Mark, for each direction, the sites whose bond that way is negative."""
        signs = self._blank(2 * len(axes))
        for i, axis in enumerate(axes):
            onward = np.broadcast_to(energy.bonds[axis] < 0, energy.shape).view(np.uint8)
            self._pack_into(signs[2 * i], np.roll(onward, 1, axis))
            self._pack_into(signs[2 * i + 1], onward)
        return signs

    def _pack_into(self, halves: Labels, labels: Labels) -> None:
        rows = labels.reshape(-1, self._sides[-1])
        if rows.strides == (0, 0):
            if rows[0, 0]:
                packing.toggle(halves, *self._box())
        else:
            packing.pack(np.ascontiguousarray(rows), self._rows, halves)

    def pack(self, labels: Labels) -> State:
        """Return the bits, and measure them: sweeps report only changes."""
        state: State = self._blank(1)[0]
        self._pack_into(state, labels)
        _sums(state)[:] = self._kernel.measure(state)
        return state

    def unpack(self, states: State) -> Labels:
        """Return a byte for each bit."""
        labels = np.empty((len(states), len(self._rows), self._sides[-1]), dtype=np.uint8)
        states = np.ascontiguousarray(states)

        def unpack_rows(span: slice) -> None:
            packing.unpack(states, self._rows[span], labels[:, span])

        in_pieces(unpack_rows, len(self._rows), -(-_PIECE_SPINS // self._sides[-1]), "Unpacking")
        return labels.reshape(len(states), prod(self._sides))

    def sweep(
        self, state: State, betas: Floats, seed: int, position: int, history: State | None
    ) -> Floats:
        """Sweep. The sums are whole numbers, so they gather no rounding error."""
        changes = self._tallies(state, betas, seed, position, history, 2)
        sums = _sums(state) + changes.cumsum(axis=0)
        _sums(state)[:] = sums[-1]
        return self._tallies_of(sums)

    def scores(self, labels: Labels) -> Floats:
        """Return the score of each of some labellings, without listing the bonds."""
        rows = labels.reshape(-1, prod(self._sides))
        return self._tallies_of(np.reshape([_sums(self.pack(row)) for row in rows], (-1, 2)))[:, 0]

    def _tallies_of(self, sums: Floats) -> Floats:
        tallies: Floats = self._offsets + np.einsum("ti,ij->tj", sums, self._slopes)
        return tallies


def _sums(state: State) -> Floats:
    return np.frombuffer(state[0], count=2)

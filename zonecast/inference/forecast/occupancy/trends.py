"""How busy each zone and the site's other zones have been lately, against what was expected."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.occupancy.odds import logit
from zonecast.inference.forecast.occupancy.slot_means import blur
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

HALF_LIVES_H: tuple[float, ...] = (0.25, 1, 4, 16, 72, 336)
HOURS, DAYS = slice(0, 3), slice(3, None)
"""The half-lives that tell of the last hours, and those that tell of the last days."""
SEEN, EXPECTED, KNOWN, ARRIVALS = range(4)
MOST_PEERS = 8

_DECAY = np.array([0.5 ** (1 / (hours * BINS_PER_HOUR)) for hours in HALF_LIVES_H], np.float32)


class Trends(ZoneState):
    sums: Floats = stored("sums")
    surprises: NDArray[np.int8] = stored("surprises")
    """Seen less expected for the last 24 hours, in percent, by bin number."""
    with_peers: Floats = stored("with_peers")
    """Sums for the correlation of the zone's surprises with those of the other zones."""

    def __init__(self, site_sizes: Sequence[int]) -> None:
        zone_count = sum(site_sizes)
        self._sizes = np.array(site_sizes)
        self.sums = np.zeros((zone_count, 4, len(HALF_LIVES_H)), np.float32)
        self.surprises = np.zeros((zone_count, BINS_PER_DAY), np.int8)
        self.with_peers = np.zeros((zone_count, 3), np.float32)

    def fade(self, bins: int) -> None:
        self.sums *= _DECAY**bins

    def observe(
        self, bin_number: int, seen: Flags, expected: Floats, known: Flags, arrived: Flags
    ) -> None:
        self.sums *= _DECAY
        self.sums += np.array([seen, expected, known, arrived]).T[..., None]
        self.surprises[:, bin_number % BINS_PER_DAY] = 100 * (seen - expected)

    def close_day(self, decay: Floats) -> None:
        own = self.blurred_surprises(slice(None))
        peers = self._mean_of_peers(own) * (own != 0)
        self.with_peers *= decay[:, None]
        for column, product in enumerate((own * peers, own**2, peers**2)):
            self.with_peers[:, column] += product.mean(axis=1)

    def blurred_surprises(self, zones: slice | Ints) -> Floats:
        return self.surprises[zones].astype(np.float32) @ blur(2) / 100

    def features(self, memories: slice) -> dict[str, Floats]:
        seen, expected, known, arrivals = self.sums.transpose(1, 2, 0)[:, memories]
        return _by_half_life(
            memories,
            against_usual=np.log((seen + 0.5) / (expected + 0.5)).clip(-4, 4),
            occupied=logit((seen + 0.005) / (known + 0.01)),
            arrivals=np.log1p(arrivals / (known + 1) * 50),
            known=known * (1 - _DECAY[memories, None]),
        )

    def peer_features(self) -> dict[str, Floats]:
        seen, expected, _, _ = self.sums_of_peers().transpose(1, 2, 0)
        together, own, peers = self.with_peers.T
        return _by_half_life(
            slice(None), peers_against_usual=np.log((seen + 0.2) / (expected + 0.2)).clip(-4, 4)
        ) | {
            "peers_now": seen[0],
            "peer_likeness": together / np.sqrt((own + 0.05) * (peers + 0.02)),
            "peers": np.log1p(np.minimum(self._sum_of_peers(self._reporting), MOST_PEERS)),
        }

    def sums_of_peers(self) -> Floats:
        """The mean of the `sums` of the site's other zones."""
        return self._mean_of_peers(self.sums)

    @property
    def _reporting(self) -> Floats:
        """1 for the zones that count as peers. Those without a presence sensor do not."""
        return (self.sums[:, KNOWN, DAYS.start] > 1).astype(np.float32)

    def _mean_of_peers(self, values: Floats) -> Floats:
        reporting = self._reporting
        peers = np.maximum(self._sum_of_peers(reporting), 1)
        return np.divide(self._sum_of_peers((values.T * reporting).T).T, peers).T

    def _sum_of_peers(self, values: Floats) -> Floats:
        totals = np.add.reduceat(values, self._sizes.cumsum() - self._sizes)
        return totals.repeat(self._sizes, axis=0) - values


def _by_half_life(memories: slice, **measures: Floats) -> dict[str, Floats]:
    return {
        f"{name}_{hours}h": column
        for name, columns in measures.items()
        for hours, column in zip(HALF_LIVES_H[memories], columns, strict=True)
    }

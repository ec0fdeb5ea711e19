"""The empty-window study's Transformer. This is the only module that needs PyTorch."""

import copy
import io
import warnings
from functools import partial
from typing import Any

import onnx
import torch
from torch import nn

from zonecast.bins import Floats
from zonecast.inference.forecast.studies.occupancy import RECENT_BINS, TransformerMethod
from zonecast.timebase import STEPS
from zonecast.training.fit.export import INPUT, OPSET, repeatable
from zonecast.training.studies.fitted import EarlyStopping, FittedGraph

_TOKENS, _WIDTH, _HEADS, _LAYERS = 12, 32, 4, 2
_BATCH, _MAX_EPOCHS, _PATIENCE = 64, 15, 3


class EncoderLayer(nn.Module):  # type: ignore[misc]
    """One attention layer. PyTorch's own exports with the number of rows fixed."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
        self.merge = nn.Linear(_WIDTH, _WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, 2 * _WIDTH),
            nn.ReLU(),
            nn.Linear(2 * _WIDTH, _WIDTH),
        )

    def forward(self, tokens: Any) -> Any:
        heads = self.project(tokens).reshape(-1, _TOKENS, 3, _HEADS, _WIDTH // _HEADS)
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.merge(attended.transpose(1, 2).reshape(-1, _TOKENS, _WIDTH))
        return tokens + self.feed_forward(tokens)


class Encoder(nn.Module):  # type: ignore[misc]
    """The network: it reads the last day as tokens of two hours, and gives each step's logit."""

    def __init__(self) -> None:
        super().__init__()
        self.bins = nn.Linear(RECENT_BINS // _TOKENS, _WIDTH)
        self.clock = nn.Linear(len(TransformerMethod.FEATURES) - RECENT_BINS, _WIDTH)
        self.position = nn.Parameter(0.1 * torch.randn(_TOKENS, _WIDTH))
        self.layers = nn.Sequential(*(EncoderLayer() for _ in range(_LAYERS)))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(_TOKENS * _WIDTH, STEPS))

    def forward(self, rows: Any) -> Any:
        recent = rows[:, :RECENT_BINS].reshape(-1, _TOKENS, RECENT_BINS // _TOKENS)
        clock = self.clock(rows[:, RECENT_BINS:]).unsqueeze(1)
        return self.head(self.layers(self.bins(recent) + clock + self.position))


def fit_encoder(
    train: tuple[Floats, Floats], validation: tuple[Floats, Floats], seed: int
) -> FittedGraph:
    """Fit on (rows, truth), where truth is [row, step] and may be unknown."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    encoder = best = Encoder()
    optimiser = torch.optim.AdamW(encoder.parameters(), lr=0.002)
    rows, truth, held_rows, held_truth = map(torch.tensor, (*train, *validation))
    stopping = EarlyStopping(_PATIENCE)
    for _ in range(_MAX_EPOCHS):
        total = 0.0
        for batch in torch.randperm(len(rows)).split(_BATCH):
            optimiser.zero_grad()
            loss = _loss(encoder(rows[batch]), truth[batch])
            loss.backward()
            optimiser.step()
            total += loss.item() * len(batch)
        with torch.no_grad():
            held_loss = _loss(encoder(held_rows), held_truth).item()
        if stopping.improved(total / len(rows), held_loss):
            best = copy.deepcopy(encoder)
        if stopping.exhausted:
            break
    network = nn.Sequential(best, nn.Sigmoid()).eval().requires_grad_(False)
    return FittedGraph(partial(_predict, network), partial(_export, network))


def _predict(network: Any, rows: Floats) -> Any:
    return network(torch.tensor(rows)).numpy()


def _loss(logits: Any, truth: Any) -> Any:
    known = ~truth.isnan()
    return nn.functional.binary_cross_entropy_with_logits(logits[known], truth[known])


def _export(network: Any) -> bytes:
    file = io.BytesIO()
    # The newer exporter needs another package, and cannot write the bundle's operator set.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (torch.zeros(2, len(TransformerMethod.FEATURES)),),
            file,
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT],
            dynamic_axes={INPUT: {0: "row"}},
        )
    return repeatable(onnx.load_from_string(file.getvalue()))

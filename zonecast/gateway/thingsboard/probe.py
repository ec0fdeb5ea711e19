"""Tries the connection to ThingsBoard, for `zonecast check`. It creates and stores nothing."""

import asyncio

from zonecast.config.model import Settings
from zonecast.errors import InputError
from zonecast.gateway.links.base import LinkError
from zonecast.gateway.links.connection import Connection
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.up import limits

ANSWER_S = 2.0
_BAD_CREDENTIALS = (0x85, 0x86, 0x87)


async def probe(settings: Settings) -> str:
    """Say how the server answers. It lets go of a running daemon, which then reconnects."""
    server = settings.thingsboard
    assert server, "only a site with ThingsBoard is probed"
    answer: asyncio.Future[limits.Limits] = asyncio.get_running_loop().create_future()

    def received(_topic: str, payload: bytes, _retained: bool) -> None:
        if not answer.done() and (announced := limits.parse_limits(payload)):
            answer.set_result(announced)

    connection = Connection(server, received)
    try:
        async with connection:
            await connection.subscribe([wire.OWN_RPC_RESPONSE + "+"])
            connection.publish(*limits.REQUEST)
            await asyncio.wait([answer], timeout=ANSWER_S)
            if not (answer.done() or connection.is_open):
                raise LinkError(connection.end_cause)
    except LinkError as error:
        if connection.end_code in _BAD_CREDENTIALS:
            raise LinkError(f"{error}; check the gateway device's access token") from None
        raise
    if not answer.done():
        return (
            f"connected to {server.address}, which does not announce its limits (ThingsBoard "
            "does from 3.8), so whether the token is a gateway's is unknown"
        )
    if (rates := answer.result().gateway_rate_limits) is None:
        raise InputError(f"thingsboard.token: {limits.NOT_A_GATEWAY}")
    return f"connected to {server.address} as a gateway, {_describe(rates)}"


def _describe(rates: limits.Rates) -> str:
    kinds = {
        "data points": rates.telemetry_data_points,
        "telemetry messages": rates.telemetry_messages,
        "other messages": rates.messages,
    }
    parts = [
        f"{capacity:,} {kind} in {seconds:,} s"
        for kind, rate in kinds.items()
        for capacity, seconds in limits.parse_rate(rate)
    ]
    return f"limited to {', '.join(parts)}" if parts else "with no announced rate limit"

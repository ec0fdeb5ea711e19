"""The entries of the audit log."""

from enum import StrEnum

import msgspec


class WriteEvent(StrEnum):
    """What an entry records. The values are stored and published."""

    SENT = "sent"
    WOULD_SEND = "would send"
    CONFIRMED = "confirmed"
    UNCONFIRMED = "unconfirmed"
    TURNED = "changed by someone else"
    BACKED_OFF = "backed off"
    ABANDONED = "abandoned"


class AuditEntry(msgspec.Struct, frozen=True, gc=False):
    """One write, or what became of it. It is stored, so a new field needs a default."""

    time: int
    """Epoch milliseconds."""
    zone: str
    link: str
    device: str
    signal: str
    event: WriteEvent
    value: float
    own: float
    """Both in °C."""
    on_device: str
    """The value in the device's own scale, such as "61 °F"."""
    reason: str


class ThermostatStatus(msgspec.Struct, frozen=True):
    """One setpoint of a zone that is under control, or in a dry run."""

    link: str
    device: str
    signal: str
    state: str
    own: float | None
    shown: float | None
    note: str
    """Why it is not given the setbacks that are advised, if it is not."""

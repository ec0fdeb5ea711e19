"""A software package as ThingsBoard's shared attributes announce it."""

import hashlib
import zlib

import msgspec

from zonecast.models.bundle import MAX_BYTES

_HASHES = ("MD5", "SHA256", "SHA384", "SHA512")


class Package(msgspec.Struct, frozen=True, rename=lambda field: f"sw_{field}"):
    title: str
    version: str | int | float = ""
    size: int = 0
    checksum: str = ""
    checksum_algorithm: str = ""

    @property
    def key(self) -> str:
        """Tells one upload from another."""
        return f"{self.title} {self.version} {self.checksum}"

    def objection(self) -> str:
        """Why it is not worth downloading, or ""."""
        if self.size <= 0 or not self.checksum:
            return "the package is a link; upload the bundle's zip file itself"
        if self.size > MAX_BYTES:
            return f"the package is larger than {MAX_BYTES // 2**20} MiB"
        if self.checksum_algorithm not in (*_HASHES, "CRC32"):
            return "zonecast cannot verify this kind of checksum; upload the package with SHA-256"
        return ""

    def matches(self, content: bytes) -> bool:
        if self.checksum_algorithm == "CRC32":
            digest = zlib.crc32(content).to_bytes(4, "little")  # as the server's library prints it
        else:
            digest = hashlib.new(self.checksum_algorithm.lower(), content).digest()
        return len(content) == self.size and digest.hex() == self.checksum.strip().lower()


KEYS = Package.__struct_encode_fields__

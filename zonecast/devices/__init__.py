"""Device dialects: bytes in, readings out."""

"""What self-contained HTML reports are made of."""

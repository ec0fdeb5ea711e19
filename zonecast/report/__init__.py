"""Figures over a period: what setbacks saved, what comfort they cost, and where heat is wasted."""

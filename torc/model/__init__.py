"""Defines the plain values and rules that all of torc shares. Nothing here does input or output."""

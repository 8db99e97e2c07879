"""Torch's operations, by topic. Importing a module exports its names."""

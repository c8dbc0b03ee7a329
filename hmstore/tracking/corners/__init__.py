"""Xiao et al.'s tracker, which needs no model."""

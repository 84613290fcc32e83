"""Starts and refinement, shared by the high-breakdown estimators."""

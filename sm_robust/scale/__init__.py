"""Estimators of scale."""

from sm_robust.scale.m_scale import BisquareScale, m_scale

__all__ = ["BisquareScale", "m_scale"]

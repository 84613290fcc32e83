"""Estimators of scale."""

from sm_robust.scale.m_scale import BisquareScale, m_scale
from sm_robust.scale.samples import proposal_2, qn, sn, tau

__all__ = ["BisquareScale", "m_scale", "proposal_2", "qn", "sn", "tau"]

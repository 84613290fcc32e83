"""Estimators of scale."""

from sm_robust.scale.samples import BisquareScale, m_scale, proposal_2, qn, sn, tau

__all__ = ["BisquareScale", "m_scale", "proposal_2", "qn", "sn", "tau"]

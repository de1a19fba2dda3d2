"""Moved. It forwards until its last importer is changed."""

from capsim.autoscalers.hpa.proposal import Reason

__all__ = ["Reason"]

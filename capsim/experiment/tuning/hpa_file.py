"""Moved. It forwards until its last importer is changed."""

from capsim.autoscalers.hpa.spec import hpa_object

__all__ = ["hpa_object"]

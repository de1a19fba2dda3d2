"""The autoscalers that the simulator can run. docs/reference/autoscalers.md describes them, and how to add one."""

from capsim.autoscalers.contract import Autoscaler, Axis, Census, Monitoring, Scaling, Signal

__all__ = ["Autoscaler", "Axis", "Census", "Monitoring", "Scaling", "Signal"]

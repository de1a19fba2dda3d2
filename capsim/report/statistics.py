"""The intervals of capsim's own tables, for those that you make. docs/how-to/paper.md uses them."""

from capsim.analysis.statistics import mean_interval, paired_interval

__all__ = ["mean_interval", "paired_interval"]

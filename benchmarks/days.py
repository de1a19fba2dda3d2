"""The real days on which `tune` is measured."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples/peak-days"


def day_settings(day: str, peak_rps: int) -> tuple[Path, list[str]]:
    """Its scenario file, and what to `--set`."""
    scale = [f"load.peak_rps={peak_rps}", f"hpa.maxReplicas={peak_rps * 17 // 100}"]
    return EXAMPLES / f"{day}.yaml", [*scale, "workload.startup=60s", "cluster.scrape_interval=30s", "load.warmup=2m"]

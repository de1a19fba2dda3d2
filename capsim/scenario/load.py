"""The `load` section: traffic, as stages or as a trace."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from capsim.settings import Duration, Number, PositiveDuration, Settings

Rate = Annotated[Number, Field(ge=0, le=1e9)]


class Stage(Settings):
    """The rate moves linearly to `rps` over `duration`, as in k6. A stage of 0s is a step."""

    duration: Duration
    rps: Rate


class Load(Settings):
    start_rps: Rate = 0
    stages: tuple[Stage, ...] = ()
    arrivals: Literal["even", "poisson"] | None = None
    """By default even, as k6 sends them; Poisson for a simulated trace."""
    warmup: Duration = 60
    """Load at the opening rate before time zero, left out of the results. A minute fills the metrics pipeline."""

    duration: PositiveDuration | None = None
    """Keep only this much, measured before `speedup`."""
    peak_rps: Annotated[Rate, Field(gt=0)] | None = None
    speedup: Annotated[Number, Field(gt=0)] = 1

    trace: str | None = None
    column: str | None = None
    unit: Literal["rate", "count"] | None = None
    step: PositiveDuration | None = None
    start: str | None = None
    """A time in the trace, or a duration from its beginning."""
    history: Duration | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.trace is not None:
            if self.stages:
                raise ValueError("has both stages and a trace; keep one")
            return self
        if not any(stage.duration for stage in self.stages):
            raise ValueError("needs a trace, or stages that last some time, such as [{duration: 2m, rps: 10}]")
        if stray := [key for key in ("column", "unit", "step", "start", "history") if getattr(self, key) is not None]:
            raise ValueError(f"only a trace takes {', '.join(stray)}; remove it, or set load.trace in place of stages")
        return self

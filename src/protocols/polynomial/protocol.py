"""The whole run, as each party sees it: vote, fit, brief, evaluate."""

from dataclasses import astuple, dataclass
from typing import Any

from actors import BadInput, Party
from protocols.polynomial.briefing import Brief, write_briefs
from protocols.polynomial.election import Roles, elect
from protocols.polynomial.encoding import encode
from protocols.polynomial.fitting import FIT_SHARE, Range, fit
from protocols.polynomial.least_squares import to_unit
from protocols.polynomial.online import evaluate
from protocols.polynomial.post import Post


@dataclass(frozen=True)
class Job:
    """What all parties agree on beforehand."""

    function: str
    tolerance: float | None = None
    degree: int | None = None
    method: str = "fast"


@dataclass(frozen=True)
class Holding:
    """A participant's private number and its public range."""

    value: float
    range: Range

    def __post_init__(self) -> None:
        low, high = self.range.low, self.range.high
        if not low <= self.value <= high:
            raise BadInput(f"the value is outside its range, {low:.15g} to {high:.15g}")

    @property
    def unit(self) -> float:
        """The number, with its range mapped to [-1, 1]."""
        low, high = self.range.low, self.range.high
        return float(to_unit(self.value, low, high)) if low / 2 < high / 2 else 0.0


async def participate(me: Party, job: Job, holding: Holding | None) -> dict[str, Any]:
    """The published value, the roles and the facts of the fit. An extra node holds None."""
    post = Post(me)
    with me.phase("/setup"):
        roles = await elect(me)
        await post.send(roles.preparer, holding and astuple(holding.range))
        if me.name == roles.preparer:
            await _prepare(me, post, job, roles)
        facts, brief = await post.recv(roles.preparer)
    if facts["fit_error"] > FIT_SHARE * facts["tolerance"] and me.name == roles.preparer:
        me.log.warning("the degree is too low for the tolerance", fit_error=facts["fit_error"])
    value = await evaluate(me, roles, job.method, Brief(**brief), holding.unit if holding else 0.0)
    return {"value": value, **facts, "roles": roles._asdict()}


async def _prepare(me: Party, post: Post, job: Job, roles: Roles) -> None:
    names = sorted(me.parties)
    told = zip(names, await post.collect(names), strict=True)
    ranges = {name: Range(*fields) for name, fields in told if fields}
    fitted = fit(job.function, ranges, job.tolerance, job.degree)
    plan = encode(fitted)
    facts = {
        "fit_error": fitted.error,
        "tolerance": fitted.tolerance,
        "step": plan.step,
        "degree": fitted.degree,
        "terms": len(plan.subtasks),
        "field_bits": plan.prime.bit_length(),
    }
    for name, brief in write_briefs(plan, roles, names, job.method, me.random()).items():
        await post.send(name, (facts, vars(brief)))

"""Topology spread and pod affinity as a manifest writes them: by hand, or drawn at random."""

from capsim.kube.placement import HOSTNAME, ZONE

REQUIRED, PREFERRED = (f"{kind}DuringSchedulingIgnoredDuringExecution" for kind in ("required", "preferred"))


def of(app, key=HOSTNAME, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}} | more


def spread(app, key=ZONE, skew=1, when="DoNotSchedule", **more):
    return {"topologySpreadConstraints": [of(app, key, maxSkew=skew, whenUnsatisfiable=when) | more]}


def near(*terms, weight=None, kind="podAffinity"):
    weighted = [{"weight": weight, "podAffinityTerm": term} for term in terms]
    return {"affinity": {kind: {PREFERRED: weighted} if weight else {REQUIRED: list(terms)}}}


def apart(*terms, weight=None):
    return near(*terms, weight=weight, kind="podAntiAffinity")


def any_labels(rng):
    return {"app": rng.choice("abc"), "version": rng.choice("12")}


def any_rules(rng, namespaces):
    """Keys of a pod's spec, all valid. Some nodes should lack the label `rack`, and namespaces have a `team`."""
    keys = [HOSTNAME, ZONE, "rack"]

    def selector():
        some = {"key": "app", "operator": rng.choice(["In", "NotIn"]), "values": rng.sample("abc", 2)}
        usual = {"labelSelector": {"matchLabels": {"app": rng.choice("abc")}}}
        odd = [{"labelSelector": {"matchExpressions": [some]}}, {"labelSelector": {}}, {}]
        return rng.choices([usual, usual | {"matchLabelKeys": ["version", "absent"]}, *odd], [12, 3, 4, 1, 1])[0]

    def term():
        scopes = [{}, {"namespaces": [rng.choice(namespaces)]}, {"namespaceSelector": {"matchLabels": {"team": "y"}}}]
        scopes += [scopes[1] | scopes[2], {"namespaceSelector": {}}]
        made = {"topologyKey": rng.choice(keys)} | selector() | rng.choices(scopes, [8, 1, 1, 1, 1])[0]
        may_differ = "labelSelector" in made and "matchLabelKeys" not in made
        return made | ({"mismatchLabelKeys": ["version"]} if may_differ and rng.random() < 0.1 else {})

    def constraint(key):
        when = rng.choice(["DoNotSchedule", "ScheduleAnyway"])
        made = {"topologyKey": key, "maxSkew": rng.choice([1, 1, 1, 2]), "whenUnsatisfiable": when} | selector()
        made |= {"minDomains": rng.choice([2, 3, 4])} if when == "DoNotSchedule" and rng.random() < 0.3 else {}
        policies = ("nodeAffinityPolicy", "nodeTaintsPolicy")
        return made | {policy: rng.choice(["Honor", "Ignore"]) for policy in policies if rng.random() < 0.5}

    def some(make, chance):
        return [make() for _ in range(rng.choice([1, 1, 2]))] if rng.random() < chance else []

    def weighted():
        return {"weight": rng.randint(1, 100), "podAffinityTerm": term()}

    affinity = {
        kind: {REQUIRED: some(term, chance), PREFERRED: some(weighted, 0.25)}
        for kind, chance in (("podAffinity", 0.15), ("podAntiAffinity", 0.2))
    }
    constraints = [constraint(key) for key in rng.sample(keys, rng.choice([0, 0, 1, 1, 2]))]
    return {"affinity": affinity, "topologySpreadConstraints": constraints}

"""Searching one variant's settings on one input, for the fastest, repeatable and accurate ones."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from reducelab.catalogue.launch import Shape
from reducelab.catalogue.planner import Planner
from reducelab.catalogue.space import Point, Space
from reducelab.catalogue.variants import Variant
from reducelab.errors import NotMeasured, UserError
from reducelab.isolation.pool import Pool
from reducelab.isolation.worker import Worker
from reducelab.measure.cell import Row, Rows
from reducelab.measure.exploring import explore
from reducelab.measure.group import Group, add_rows
from reducelab.measure.precompiling import try_out
from reducelab.measure.supervisor import supervise

BATCH = 64  # settings that share an upload, and that a crash makes start again
MOST_RUNS = 10  # to see whether a setting repeats. A winner gets the experiment's own.
SKIPPED = ("unsupported", "over-budget")  # a probe's size that a setting does not take

# What is known of each setting, by its `parameters`: its `code`, its `rows` and its `probes`.
Notes = dict[str, dict[str, Any]]


class Search:
    """`notes` are what an interrupted search left, and `save` is called as they grow."""

    def __init__(
        self,
        worker: Worker,
        group: Group,
        space: Space,
        notes: Notes,
        save: Callable[[], object],
    ) -> None:
        (self.variant,) = group.variants
        settings = group.settings
        brief = replace(settings, caches=settings.caches[:1], runs=min(settings.runs, MOST_RUNS))
        self.group = replace(group, settings=brief, other_shapes=False)
        self.worker, self.space, self.notes, self.save = worker, space, notes, save
        self.tried: list[Variant] = []
        self.refusal = "it has no setting"
        self.complete = True

    def explore(self, compilers: Pool) -> None:
        settings, times = self.group.settings, partial(self._times, compilers)
        self.complete = explore(
            self.space, self._allowed, times, settings.max_settings, settings.seed
        )

    def _variant(self, point: Point) -> Variant:
        return self.variant.with_setting(self.space.setting(point))

    def _allowed(self, point: Point) -> bool:
        try:
            Planner(
                self._variant(point),
                self.group.data.problem,
                self.group.device.limits,
                Shape(),
                None,
            )
        except (NotMeasured, UserError) as error:
            self.refusal = f"no setting is allowed: {error}"
            return False
        return True

    def _times(self, compilers: Pool, points: Sequence[Point]) -> list[float]:
        variants = [self._variant(point) for point in points]
        self.tried += variants
        new = [variant for variant in variants if variant.label not in self.notes]
        trials = {v: compilers.start(try_out, replace(self.group, variants=[v])) for v in new}
        codes = {variant: trial.result() for variant, trial in trials.items()}
        first = {note["code"]: label for label, note in self.notes.items() if "twin" not in note}
        twins = {v: first.setdefault(codes[v] or v.label, v.label) for v in new}
        distinct = [variant for variant in new if twins[variant] == variant.label]
        # One that has failed already would only make a whole batch start again.
        sound = [variant for variant in distinct if codes[variant]]
        batches = [sound[k : k + BATCH] for k in range(0, len(sound), BATCH)]
        for batch in batches + [[variant] for variant in distinct if not codes[variant]]:
            for variant, rows in self._measure([self.group], batch).items():
                self.notes[variant.label] = {"code": codes[variant], "rows": rows}
            self.save()
        for variant in new:
            if (twin := twins[variant]) != variant.label:
                reason = f"the same code as {twin.partition(' ')[2]}"
                rows = self.group.failure(variant, "same-code", reason)
                self.notes[variant.label] = {"code": codes[variant], "twin": twin, "rows": rows}
        return [self._time(self.notes[v.label].get("twin", v.label)) for v in variants]

    def _measure(self, groups: Iterable[Group], variants: list[Variant]) -> dict[Variant, Rows]:
        found: dict[str | None, Rows] = {variant.parameters: {} for variant in variants}
        for rows in supervise(self.worker, (replace(each, variants=variants) for each in groups)):
            for table, each in rows.items():
                for row in each:
                    row.pop("other_processes", None)  # it would count our own idle compilers
                    found[row["parameters"]].setdefault(table, []).append(row)
        return {variant: found[variant.parameters] for variant in variants}

    def _time(self, label: str) -> float:
        """Infinite for a setting that failed, or that lost terms at this size."""
        rows = self.notes[label]["rows"]
        (timing,) = rows["timings"]
        sound = timing["status"] == "ok" and _passes(
            row for row in rows["accuracy"] if row["probe"]
        )
        return float(timing["median_us"]) if sound else math.inf

    def winners(self, probes: Sequence[Group]) -> list[Variant]:
        """The fastest, the fastest repeatable and the most accurate that pass `probes`."""
        by_time = sorted(self.tried, key=lambda variant: self._time(variant.label))
        by_time = [variant for variant in by_time if self._time(variant.label) < math.inf]

        def repeats(variant: Variant) -> Row:
            row: Row = self.notes[variant.label]["rows"]["determinism"][0]
            return row

        orders = (
            by_time,
            [variant for variant in by_time if repeats(variant)["distinct_results"] == 1],
            sorted(by_time, key=lambda variant: repeats(variant)["max_ulp_error"]),
        )
        chosen = (self._first_sound(order, probes) for order in orders)
        return list(dict.fromkeys(variant for variant in chosen if variant))

    def _first_sound(self, order: Sequence[Variant], probes: Sequence[Group]) -> Variant | None:
        for k, variant in enumerate(order):
            if "probes" not in self.notes[variant.label]:
                # Most often the first passes. Each failure doubles the number probed at once.
                batch = [
                    v
                    for v in order[k : k + min(k + 1, BATCH)]
                    if "probes" not in self.notes[v.label]
                ]
                for each, rows in self._measure(probes, batch).items():
                    self.notes[each.label]["probes"] = rows["accuracy"]
                self.save()
            if _passes(self.probe_rows(variant)):
                return variant
        return None

    def probe_rows(self, variant: Variant) -> list[Row]:
        return list(self.notes[variant.label].get("probes", ()))

    def rows(self) -> Rows:
        rows: Rows = {}
        for variant in self.tried:
            own = dict(self.notes[variant.label]["rows"])
            own["accuracy"] = [*own["accuracy"], *self.probe_rows(variant)]
            failed = [row for row in own["accuracy"] if row["probe"] and not _passes([row])]
            if failed and own["timings"][0]["status"] == "ok":
                first = min(failed, key=lambda row: row["n"])
                cause = f": {first['reason']}" if first.get("reason") else ""
                reason = f"it fails a probe at n = {first['n']:,}{cause}"
                own["timings"] = self.group.failure(variant, "wrong", reason)["timings"]
            add_rows(rows, own)
        if not self.tried:
            add_rows(rows, self.group.failure(self.variant, "unsupported", self.refusal))
        elif not self.complete:
            reason = f"tried {len(self.tried):,} of {self.space.size:,} settings"
            cut = len(self.tried) >= self.group.settings.max_settings
            reason += "; see max_settings" if cut else ", and found no other that is allowed"
            rows["timings"] += self.group.failure(self.variant, "over-budget", reason)["timings"]
        return rows


def _passes(probes: Iterable[Row]) -> bool:
    return all(row["status"] in SKIPPED or row.get("ulp_error") == 0 for row in probes)

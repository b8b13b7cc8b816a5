"""Blend a version that has just been trained with a stored pretrained one."""

from collections.abc import Callable
from dataclasses import replace

from forecasting.errors import InputError, NotFoundError
from forecasting.pretrained.blend import Blend
from forecasting.pretrained.model import PretrainedModel
from forecasting.pretrained.work import rows_to_read
from forecasting.readings import Readings
from forecasting.readings.wording import count
from forecasting.spec import Partner, Spec
from model_store.store import Store
from model_store.version import ONNX, Version
from training.evaluate.backtest import Backtest
from training.evaluate.origins import channels_in
from training.plan.split import Split
from training.pretrained.parts import Remembering, costs_of, parts_of
from training.pretrained.shares import evidence_from, share_from

NO_PARTNER = "none"


def find_partner(store: Store, wanted: str | None, parent: Version | None) -> Version | None:
    """`wanted` is NAME or NAME:VERSION. Without it, a run goes on with whatever its parent is blended with."""
    if wanted is None:
        return parent.open_partner() if parent and parent.open_partner else None
    if wanted == NO_PARTNER:
        return None
    name, _, version = wanted.partition(":")
    if not store.catalog(name).versions:
        raise NotFoundError(f"`with_` needs a stored model, and none is named {name!r}; run `forecastd pull chronos-2`")
    partner = store.open(name, version or None)
    if not partner.manifest.spec.is_pretrained:
        found = partner.manifest.spec.architecture
        raise InputError(f"`with_` needs a pretrained version, from `forecastd pull`; {wanted!r} is a {found}")
    return partner


class Blending:
    def __init__(self, partner: Version, spec: Spec, readings: Readings, seconds: float) -> None:
        """It refuses at once what it could not blend. `seconds` is the budget for the pretrained model's forecasts."""
        self._partner, self._readings, self._seconds = partner, readings, seconds
        most = partner.manifest.spec
        if not spec.any_series:
            raise InputError(f"`with_` cannot blend a {spec.architecture}, which takes windows of one length only")
        if spec.horizon > most.horizon:
            raise InputError(f"`with_` needs a `horizon` of at most {most.horizon}; found {spec.horizon}")
        self._window = max(rows_to_read(channels_in(spec, readings), most.window, spec.horizon), spec.window)
        self._network = Remembering(partner.chronos())

    def blended(self, version: Version, split: Split, report: Callable[[str], None]) -> Version:
        """The share comes from the validation rows. A refit has learned from the test rows, and so they count too."""
        first, manifest = version.as_backtested(), version.manifest
        trained = first.model()

        def blend_at(share: float) -> Blend:
            spec = self._spec(trained.spec, share)
            return Blend(spec, trained, PretrainedModel(spec, self._network, manifest.fit.screening))

        equal = blend_at(0.5)
        validation, test = (
            Backtest([equal.spec], self._readings, rows, seconds=self._seconds / 2)
            for rows in (split.validation, split.test)
        )
        name = self._partner.manifest.name
        report(f"Choosing the share of {name}, from {count(len(validation.origins), 'origin')} in the validation rows")
        evidence = [evidence_from(validation, equal)]
        blend = blend_at(share := share_from(evidence))
        report(f"Backtesting the blend, with {share:.0%} from {name}, from {count(len(test.origins), 'origin')}")
        models = {"model": blend, **parts_of(blend)}
        scorers = {label: test.score(model) for label, model in models.items()}
        scorers |= test.score_baselines(trained.spec, first.weights["ridge"]["map"])
        changes = {
            "spec": blend.spec,
            "backtest": {label: scorer.scores() for label, scorer in scorers.items()},
            "origins": len(test.origins),
            "costs": costs_of(models, test),
        }
        if manifest.backtested:
            changes["backtested"] = manifest.backtested.model_copy(update={"spec": blend.spec})
            changes["spec"] = self._spec(manifest.spec, share_from([*evidence, evidence_from(test, equal)]))
        return replace(version, manifest=manifest.model_copy(update=changes), open_partner=lambda: self._partner)

    def _spec(self, trained: Spec, share: float) -> Spec:
        stored = self._partner.manifest
        partner = Partner(name=stored.name, onnx=stored.files[ONNX], share=share, trained_window=trained.window)
        return trained.model_copy(update={"window": self._window, "blended_with": partner})

"""The GET routes: models, their live scores, health and metrics."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from app import metrics
from app.http.openapi import VERSION_HELP, problems
from app.http.schemas import (
    Health,
    ListedModel,
    ListedVersion,
    ModelDetail,
    ModelList,
)
from app.models.registry import Listing
from app.service import Service
from app.streams.report import AccuracyReport, version_accuracy
from app.streams.storage import DAYS
from forecasting.errors import NotFoundError
from forecasting.readings import write_csv
from forecasting.simulated import simulated_readings
from model_store.catalog import DEFAULT
from model_store.manifest import Summary
from model_store.store import HOW_TO_FILL

Name = Annotated[str, Path(description="the model's name", examples=["dsanet"])]
Wanted = Annotated[str | None, Query(description=VERSION_HELP)]


def add_model_routes(router: APIRouter, service: Service) -> None:
    registry = service.registry
    refusals = problems(401, 404, 409, 422, 503)

    @router.get("/models", responses=problems(401), response_model_exclude_none=True)
    async def list_models() -> ModelList:
        """Every name with its aliases and versions. A damaged version carries an `error`."""
        models = [_listed(listing) for listing in registry.listings.values()]
        return ModelList(models=models, error=registry.error, hint=None if models else HOW_TO_FILL)

    @router.get("/models/{name}", responses=refusals)
    async def describe_model(name: Name, version: Wanted = None) -> ModelDetail:
        """A version's manifest, and the runtime and device that serve it."""
        model = await registry.find(name, version)
        running = model.forecaster.model
        return ModelDetail(**model.manifest.document(), runtime=running.runtime_name, device=running.device)

    @router.get("/models/{name}/accuracy", responses=refusals)
    async def live_accuracy(name: Name) -> AccuracyReport:
        """How forecasts for named streams turned out, beside what the backtest promised."""
        listing = registry.listing(name)
        numbers = {summary.digest: number for number, summary in listing.checked.items() if summary.digest}
        serving = {model.manifest.digest: model.manifest for model in listing.serving.values()}
        totals = await service.streams.scoreboard.read(list({*numbers, *serving}))
        manifests = serving | {
            digest: await registry.manifest(name, numbers[digest]) for digest in totals.keys() - serving.keys()
        }
        versions = [
            await asyncio.to_thread(version_accuracy, manifest, totals.get(digest, []))
            for digest, manifest in manifests.items()
        ]
        versions.sort(key=lambda entry: entry.version)
        return AccuracyReport(model=name, days=DAYS, since=service.streams.since(), versions=versions)

    @router.get(
        "/models/{name}/sample", responses={200: {"content": {"text/csv": {}}}} | refusals, response_class=Response
    )
    async def sample_readings(name: Name, version: Wanted = None) -> Response:
        """Simulated readings to send to a demo model. Other models have none: training data is never served."""
        manifest = (await registry.find(name, version)).manifest
        if not manifest.demo:
            raise NotFoundError(f"only demo models have a sample; {name!r} was trained on real readings")
        readings = simulated_readings(manifest.spec.window, seed=1)
        assert readings.timeline is not None
        rows = ([stamp, *row] for stamp, row in zip(readings.timeline.iso(), readings.values.tolist(), strict=True))
        return Response(write_csv(["timestamp", *readings.series], rows), media_type="text/csv")


def add_health_routes(router: APIRouter, service: Service) -> None:
    registry = service.registry

    @router.get("/livez")
    async def live() -> Health:
        """The process is answering."""
        return Health(status="ok")

    @router.get("/readyz", responses=problems(503))
    async def ready() -> Health:
        """At least one model is loaded. Redis plays no part."""
        if not any(listing.serving for listing in registry.listings.values()):
            cause = "the store cannot be read; see the log" if registry.error else HOW_TO_FILL
            raise HTTPException(503, f"no model is loaded: {cause}")
        return Health(status="ok")

    @router.get("/metrics", responses={200: {"content": {"text/plain": {}}}} | problems(401), response_class=Response)
    async def prometheus_metrics() -> Response:
        """Prometheus metrics, summed over workers."""
        served = (listing.serving.get(DEFAULT) for listing in registry.listings.values())
        service.streams.scoreboard.update_metrics()
        text = await asyncio.to_thread(metrics.exposition, [model.manifest for model in served if model])
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _listed(listing: Listing) -> ListedModel:
    catalog = listing.catalog
    numbers = sorted({*catalog.versions, *listing.checked})
    summaries = [listing.checked.get(number, Summary(version=number)) for number in numbers]
    return ListedModel(
        name=catalog.name,
        aliases=catalog.state.aliases,
        serving={alias: model.manifest.version for alias, model in listing.serving.items()},
        held=catalog.state.held,
        versions=[ListedVersion(**summary.model_dump()) for summary in summaries],
        error=listing.error,
    )

"""An answer's key: a digest of everything that the answer depends on."""

from importlib.metadata import version

from blake3 import blake3

from app.queue.jobs import Job

# Another release may word the same forecast differently.
RELEASE = version("forecastd")


def cache_key(job: Job) -> bytes:
    """Made from the raw bytes, so that a hit costs no parsing."""
    manifest = job.model.manifest
    asked = job.format.name, job.answer_type, job.explain, job.parameters
    context = RELEASE, manifest.digest, manifest.name, manifest.version, asked
    return blake3(ascii(context).encode() + b"\n").update(job.body).digest()

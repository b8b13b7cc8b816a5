"""Regenerate the table of docs/feeds.md: `FORECASTD_DATA=folder python -m benchmarks.feeds [MODEL[:SITUATION] ...]`.

With arguments, it only measures and prints those.
"""

import sys
import tempfile
from itertools import count

import forecastd
from benchmarks.common import WORK, publish, remembered
from benchmarks.feeds.nights import nightly_job
from benchmarks.feeds.situations import SITUATIONS

MODELS = {"dsanet": "DSANet", "cgmf": "CGMF", "ridge": "ridge"}
STEPS = 1000
BY_NAME = {situation.__name__: situation for situation in (*SITUATIONS, nightly_job)}


def measure(model, situation):
    names = (f"m{number}" for number in count())

    def train(table, **options):
        # A first version may be replaced by a baseline, which is not what is being measured.
        first = {} if "from_" in options else {"name": options.get("name") or next(names), "promote": "always"}
        steps = STEPS // 4 if "from_" in options else STEPS
        return forecastd.train(table, model=model, store=store, max_steps=steps, progress=None, **options | first)

    def lines():
        return dict(BY_NAME[situation](train))

    with tempfile.TemporaryDirectory() as store:
        found = remembered(WORK / "feeds" / f"{model}-{situation}.json", lines)
    print("".join(f"{model}: {line}: {figure}\n" for line, figure in found.items()), end="", flush=True)
    return found


for wanted in sys.argv[1:]:
    model, _, situation = wanted.partition(":")
    for name in [situation] if situation else BY_NAME:
        measure(model, name)
if not sys.argv[1:]:
    columns = [{line: figure for name in BY_NAME for line, figure in measure(m, name).items()} for m in MODELS]
    rows = [[line, *(column[line] for column in columns)] for line in columns[0]]
    publish("feeds.md", "feeds", ["situation", *MODELS.values()], rows)

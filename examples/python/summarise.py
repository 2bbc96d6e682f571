"""Reads inputs.json and writes outputs.json, with nothing but the standard library."""

import json
import statistics
from datetime import datetime, timedelta
from pathlib import Path

inputs = json.loads(Path("/var/inputs/inputs.json").read_text())
readings: list[float] = inputs["readings"]
start = datetime.fromisoformat(inputs["start"])
# In this document a timedelta is nanoseconds, as on a Flyte cluster.
step = timedelta(microseconds=inputs["step"] // 1000)

outputs = {
    "mean": statistics.fmean(readings),
    "rising": readings == sorted(readings),
    "peak_at": start + step * readings.index(max(readings)),
    "span": step * (len(readings) - 1),
    "quartiles": statistics.quantiles(readings, method="inclusive"),
}
# stevo reads Python's own text for a datetime and a timedelta.
Path("/var/outputs/outputs.json").write_text(json.dumps(outputs, default=str))

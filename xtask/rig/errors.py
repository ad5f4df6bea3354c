"""Imitations of the vendors' error responses."""

from __future__ import annotations

import json
import time
from pathlib import Path

from formats import Json

# The status, the code and the message, by kind and then by vendor.
ERRORS = json.loads(Path(__file__).with_suffix(".json").read_text())
USAGE_LIMIT_SECONDS = 7200


def response(vendor: str, step: Json) -> tuple[int, Json, dict[str, str]]:
    """The status, the body and the headers that answer an `error` step."""
    kind, wait = step["error"], step.get("retry_after", 3)
    status, code, message = ERRORS[kind][vendor]
    headers = {"retry-after": str(wait)} if kind == "rate-limit" else {}
    reset = int(time.time()) + USAGE_LIMIT_SECONDS
    if vendor == "anthropic":
        if kind == "usage-limit":
            headers = {
                "retry-after": str(USAGE_LIMIT_SECONDS),
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": str(reset),
                "anthropic-ratelimit-unified-representative-claim": "five_hour",
            }
        return status, {"type": "error", "error": {"type": code, "message": message}}, headers
    if vendor == "openai":
        error = {"message": message, "type": code, "code": code, "param": None}
        if kind == "usage-limit":
            error |= {"plan_type": "plus", "resets_at": reset}
        return status, {"error": error}, headers
    error, rpc = (
        {"code": status, "message": message, "status": code},
        "type.googleapis.com/google.rpc.",
    )
    if kind == "rate-limit":
        error["details"] = [{"@type": rpc + "RetryInfo", "retryDelay": f"{wait}s"}]
    elif kind == "usage-limit":
        violations = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]
        error["details"] = [{"@type": rpc + "QuotaFailure", "violations": violations}]
    return status, {"error": error}, headers

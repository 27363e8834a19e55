"""`schema`: the JSON Schema of `report.json`."""

from gpu_conformance.paths import bundled


def schema() -> None:
    """Print the JSON Schema of report.json.

    Example: gpu-conformance schema > report.schema.json
    """
    print(bundled("docs", "report.schema.json").read_text(encoding="utf-8"), end="")

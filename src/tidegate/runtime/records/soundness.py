"""An input of which nearly nothing could be used fails its run."""

from collections.abc import Mapping, Sequence

from tidegate.diagnostics import Diagnostic
from tidegate.project.program import Binding
from tidegate.runtime.report import Cause, Counts

MOST_SET_ASIDE = 0.9
"""A run fails when more than this share of an input is rejected or late."""


def mostly_set_aside(
    binding: Binding, counts: Counts, causes: Mapping[tuple[str, str], Sequence[Cause]]
) -> Diagnostic | None:
    if binding.fed or counts.rejected + counts.late <= MOST_SET_ASIDE * counts.read:
        return None
    stream = "late" if counts.late > counts.rejected else "rejected"
    count = max(counts.late, counts.rejected)
    hint = f"--output {stream}=- lists them"
    if stream == "late":
        hint = "--order time sorts the input first; or give its WATERMARK a longer delay"
    return Diagnostic(
        f"mostly-{stream}",
        f"{count:,} of the {counts.read:,} rows of `{binding.stream}` were {stream}; "
        f"the first is {causes[stream, binding.feed][0]}",
        hint=hint,
    )

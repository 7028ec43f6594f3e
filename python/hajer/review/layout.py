"""Which rows are repeats of each other, where the payload's notes say so."""

from bisect import bisect_right
from itertools import accumulate

from hajer.payload.model import Payload
from hajer.payload.notes import stretches_of


def noted_variants(payload: Payload, times: int) -> dict[int, tuple[int, int]]:
    """For each noted testIdx, its variant's first testIdx, and the one it would have if no test were repeated.

    `times` is the repeat count of the tests that have none of their own.
    """
    stretches = stretches_of(payload)
    if not stretches:
        return {}
    starts = [one.start for one in stretches]
    surplus = list(accumulate((one.tests * one.variants * (one.repeats - times) for one in stretches), initial=0))
    found = {}
    for index in {result["testIdx"] for result in payload["results"]}:
        at = bisect_right(starts, index) - 1
        if at >= 0 and index < stretches[at].end:
            start, _, variants, repeats = stretches[at]
            test, within = divmod(index - start, variants * repeats)
            variant = within % variants
            found[index] = index - within + variant, (start - surplus[at]) // times + test * variants + variant
    return found

"""Your own expert: a base rule with named overrides. Record it, and read them back from its log."""

import fabdispatch
from fabdispatch import Expert, Override, rules

expert = Expert(
    base=rules.spt,
    overrides=[
        # A condition flags rows, and a rule picks among them. The first override to flag any wins.
        Override("forgotten lot", lambda d: d.waiting_time > 8, rules.fifo),
        Override("nearly done", lambda d: d.completeness > 0.9, rules.srpt),
    ],
    slip=0.01,  # One choice in a hundred is random.
)
print(fabdispatch.record("mine.parquet", policy=expert, decisions=6000, workers=1), end="\n\n")

training = fabdispatch.train("mine.parquet", epochs=10)
print(training, end="\n\n")

for condition in fabdispatch.explain(training).conditions:
    print(f"{condition.override}: {condition}")
    if condition.support:
        print(f"  True in {condition.precision:.0%} of {condition.support} held-out decisions.")

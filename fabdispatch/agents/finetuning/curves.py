"""Learning curves for TensorBoard."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from fabdispatch._util.files import PathLike

WriteScalars = Callable[[Mapping[str, float], int], None]  # Values by name, at a step.


@contextmanager
def scalar_writer(folder: PathLike | None) -> Iterator[WriteScalars]:
    """A function that adds points to the curves in `folder`. Without one, it does nothing."""
    if folder is None:
        yield lambda values, step: None
        return
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    def write(values: Mapping[str, float], step: int) -> None:
        points = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        writer.add_event(Event(wall_time=time.time(), step=step, summary=Summary(value=points)))

    with closing(EventFileWriter(str(folder), flush_secs=10)) as writer:
        yield write

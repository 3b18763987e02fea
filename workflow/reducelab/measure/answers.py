"""An input's exact answer, worked out once and kept in a file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

from reducelab.data.span import Chunk
from reducelab.files import replacing
from reducelab.isolation.worker import announce
from reducelab.numerics.answer import Answer
from reducelab.ops.answers import solve
from reducelab.ops.inputs import Input, InputHash


def stored_answer(data: Input, path: Path) -> Answer:
    """A file that is missing or damaged is made again."""
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile):
        return Answer.load(path)
    fingerprint = InputHash()

    def chunks() -> Iterator[Chunk]:
        for chunk in data.chunks():
            announce()
            fingerprint.update(chunk)
            yield chunk

    answer = solve(data.problem, chunks())
    answer = replace(answer, input_hash=fingerprint.hexdigest())
    with replacing(path) as draft:
        answer.save(draft)
    return answer

"""Several workers, for calls that may run side by side."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import LifoQueue
from typing import Self, TypeVar

from reducelab.isolation.worker import Worker

T = TypeVar("T")
R = TypeVar("R")


class Pool:
    def __init__(self, size: int) -> None:
        self._workers = [Worker() for _ in range(size)]
        self._idle: LifoQueue[Worker] = LifoQueue()
        self._threads = ThreadPoolExecutor(size)
        for worker in self._workers:
            self._idle.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(len(self._workers)) as closing:  # a GPU's context is slow to end
            list(closing.map(Worker.close, self._workers))

    def start(self, use: Callable[[Worker, T], R], item: T) -> Future[R]:
        """`use` runs in a thread of this process, with a worker to itself."""

        def with_a_worker() -> R:
            worker = self._idle.get()
            try:
                return use(worker, item)
            finally:
                self._idle.put(worker)

        return self._threads.submit(with_a_worker)

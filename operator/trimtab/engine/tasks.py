"""Sending requests concurrently. A failure is raised only once all of them have ended."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")

_AT_ONCE = 12
# For work that must not take a round trip for every dozen. A tenant's share of the connections
# bounds it in any case.
WIDE = 128


async def each(
    items: Iterable[Item], work: Callable[[Item], Awaitable[Result]], *, at_once: int = _AT_ONCE
) -> list[Result]:
    """The results in order. All of the work runs, and then the first failure is raised."""
    todo = list(items)
    if len(todo) < 2:
        return [await work(item) for item in todo]
    room = asyncio.Semaphore(at_once)

    async def bounded(item: Item) -> Result:
        async with room:
            return await work(item)

    results = await asyncio.gather(*map(bounded, todo), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return cast(list[Result], results)

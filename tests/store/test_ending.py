import asyncio
import threading
import time

from hmstore.store.storage import chunks


def test_an_answer_is_not_taken_while_its_thread_is_still_delivering_it(monkeypatch):
    """A program may end on the answer, and an Icechunk thread that is then inside Python aborts it."""
    wake, delivered = asyncio.BaseEventLoop.call_soon_threadsafe, []

    def dawdling(loop, *arguments, **options):
        handle = wake(loop, *arguments, **options)
        if threading.current_thread().name == "courier":
            time.sleep(0.2)
            delivered.append(True)
        return handle

    async def request():
        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        threading.Thread(
            target=loop.call_soon_threadsafe, args=(answer.set_result, 7), name="courier"
        ).start()
        return await answer

    monkeypatch.setattr(asyncio.BaseEventLoop, "call_soon_threadsafe", dawdling)
    assert chunks.gather([request()]) == [7] and delivered

"""`label()` and `operation()` leave the code that they are around as it was, with no profiler."""

import asyncio
import collections
import functools
import gc
import inspect
import pickle
import sys
import threading
import weakref

import pytest

from liveflame import label, operation


@operation("picklable")
def picklable():
    pass


def test_using_them_starts_nothing(spawn):
    child = spawn.plain("""
        import os, sys
        import liveflame

        with liveflame.label(tenant="acme"), liveflame.operation("job"):
            print(len(os.listdir("/proc/self/task")), "liveflame._native" in sys.modules)
    """)
    assert child.finish() == "1 False\n"


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda: label("acme"), TypeError, "only keywords"),
        (lambda: label(**{"a:b": 1}), ValueError, "colon: 'a:b'"),
        (lambda: label(**{"": 1}), ValueError, "empty"),
        (operation, TypeError, "one argument"),
        (lambda: operation(""), ValueError, "empty"),
        (lambda: operation(7), TypeError, "not int"),
        (lambda: operation(picklable), TypeError, r'write @operation\("name"\)'),
        (lambda: operation("job")(dict), TypeError, "only a function"),
        (type(operation("job")), TypeError, "cannot create"),
    ],
)
def test_a_misuse_names_its_cause(misuse, error, words):
    with pytest.raises(error, match=words):
        misuse()


def test_a_decorated_function_keeps_its_looks_and_its_kind():
    def function(a, *, b=1):
        """Text."""
        return a + b

    async def coroutine():
        pass

    def generator():
        yield

    async def async_generator():
        yield

    block = operation(name="job")
    decorated = block(function)
    assert (decorated(1, b=2), decorated.__name__, decorated.__doc__) == (3, "function", "Text.")
    assert inspect.signature(decorated) == inspect.signature(function)
    assert inspect.iscoroutinefunction(block(coroutine))
    assert inspect.iscoroutinefunction(block(functools.partial(coroutine)))
    assert inspect.isgeneratorfunction(block(generator))
    assert inspect.isasyncgenfunction(block(async_generator))
    assert pickle.loads(pickle.dumps(picklable)) is picklable


def test_every_kind_of_method_can_be_decorated():
    class Shop:
        @operation("job")
        def bound(self):
            return self

        @operation("job")
        @classmethod
        def of_class(cls):
            return cls

        @operation("job")
        @staticmethod
        def static():
            return 7

    shop = Shop()
    assert (shop.bound(), shop.of_class(), shop.static()) == (shop, Shop, 7)


def converse(generator):
    said = [next(generator), generator.send("a"), generator.throw(KeyError("b"))]
    with pytest.raises(StopIteration) as stop:
        next(generator)
    return [*said, stop.value.value]


def test_a_generator_gets_what_is_sent_and_thrown():
    def echo():
        sent = yield 1
        try:
            yield sent
        except KeyError as error:
            caught = error.args
        yield caught, sys.exc_info()
        return 2

    assert converse(operation("job")(echo)()) == converse(echo())


def test_an_async_generator_gets_what_is_sent_and_is_closed_once():
    log = []

    @operation("job")
    async def echo():
        try:
            try:
                yield (yield 1)
            except KeyError:
                yield "caught"
        finally:
            await asyncio.sleep(0)
            log.append("closed")

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: log.append(context))
        log.append(await left_open.asend(None))
        log.append(await left_open.asend("a"))
        log.append(await left_open.athrow(KeyError()))

    left_open = echo()
    asyncio.run(main())
    assert log == [1, "a", "caught", "closed"]


def test_a_generator_keeps_nothing_alive_that_it_would_not_alone():
    class Item:
        pass

    @operation("job")
    def items():
        while True:
            yield Item()

    generator = items()
    gc.disable()
    try:
        item = weakref.ref(next(generator))
        assert item() is None
    finally:
        gc.enable()


def test_one_block_is_shared_by_threads_and_leaks_nothing():
    block = operation("job")

    def work():
        for _ in range(5000):
            with block, label(tenant="acme"), block:
                pass

    def run():
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        gc.collect()
        return sys.getallocatedblocks()

    before = run()
    assert run() - before < 2000


def test_blocks_that_are_never_left_are_freed_without_recursion(spawn):
    child = spawn.plain("""
        import contextvars
        from liveflame import operation

        def enter():
            for _ in range(100000):
                operation("job").__enter__()

        contextvars.Context().run(enter)
    """)
    child.finish()


def test_overlapping_generators_leave_nothing_behind():
    def holding():
        with label(tenant="acme"):
            yield

    def overlap(count, at_once):
        running = collections.deque()
        for _ in range(count):
            running.append(holding())
            next(running[-1])
            if len(running) > at_once:
                list(running.popleft())
        return sys.getallocatedblocks()

    assert overlap(20_000, 3) - overlap(100, 3) < 2000
    overlap(3000, 1500)  # takes minutes if leaving is quadratic


@pytest.mark.parametrize("generator", ["holding", "decorated", "finalised"])
def test_the_collector_may_leave_or_enter_a_block_inside_a_change_of_context(spawn, generator):
    """Before 3.12 it can run in the middle of `ContextVar.set`, where another `set` would crash."""
    child = spawn.plain(
        f"""
        import contextvars, gc
        from liveflame import operation

        def holding():
            with operation("job"):
                yield

        @operation("job")
        def decorated():
            yield

        class finalised:
            def __next__(self): pass

            @operation("job")
            def __del__(self):
                junk[:] = [b"x" * size for size in range(400)]  # takes any memory that was freed

        junk = []
        variables = [contextvars.ContextVar(str(number)) for number in range(40)]
        for turn in range(300):
            gc.collect(0)
            gc.set_threshold(1000)
            cycle = [{generator}()]
            cycle.append(cycle)
            next(cycle[0])
            del cycle
            gc.set_threshold(gc.get_count()[0] + 1 + turn % 9)
            for variable in variables:
                variable.set([turn])
            assert all(variable.get() == [turn] for variable in variables)
            with operation("job"):
                pass
        """,
        env={"PYTHONMALLOC": "debug"},
    )
    child.finish()


def test_an_operation_may_run_while_the_interpreter_is_torn_down(spawn):
    child = spawn.profiled("""
        import codecs, os
        from liveflame import operation

        class Late:
            def __call__(self, name): pass

            def __del__(self, block=operation("job"), write=os.write):
                with block:
                    write(1, b"late")

        codecs.register(Late())
    """)
    assert child.finish() == "late"

"""An aiohttp service with one costly route. Prints its URL once it listens."""

import asyncio

from aiohttp import web


def count_primes(limit):
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))


async def primes_handler(request):
    return web.json_response({"primes": count_primes(5000)})


async def main():
    app = web.Application()
    app.router.add_get("/primes", primes_handler)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/primes", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())

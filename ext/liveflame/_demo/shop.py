"""The demo's script: opens the shop, sends the shoppers in, and closes at Ctrl-C."""

import signal
import threading

ENDINGS = {signal.SIGINT, signal.SIGTERM}


def main() -> None:
    # Every thread inherits the mask, so an ending waits for `sigwait` whenever it comes.
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)

    from liveflame._demo import chores, shoppers
    from liveflame._demo.database import Database
    from liveflame._demo.routes import Shop
    from liveflame._demo.warehouse import Warehouse
    from liveflame._demo.web import WebServer

    closing = threading.Event()
    database = Database()
    mailer = chores.Mailer()
    warehouse = Warehouse()
    server = WebServer(Shop(database, mailer).routes(), workers=4)
    crowd = [
        threading.Thread(target=shoppers.browse, args=(server.port, closing), name=f"shopper-{n}")
        for n in (1, 2, 3)
    ]
    staff = [
        threading.Thread(target=server.serve_forever, name="acceptor"),
        threading.Thread(target=mailer.run, name="mailer"),
        threading.Thread(target=chores.tidy, args=(database, closing), name="janitor"),
        threading.Thread(target=warehouse.run, name="warehouse"),
    ]
    for thread in staff + crowd:
        thread.daemon = True
        thread.start()
    print(f"A little shop is under load at http://127.0.0.1:{server.port}/.", end=" ")
    print("Open the dashboard to watch it work. Ctrl-C ends it.", flush=True)

    signal.sigwait(ENDINGS)
    closing.set()
    for thread in crowd:
        thread.join()
    server.close()
    mailer.close()
    warehouse.close()
    for thread in staff:
        thread.join()


if __name__ == "__main__":
    main()

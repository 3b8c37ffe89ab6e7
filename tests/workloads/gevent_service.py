"""A gevent service with two faults. Prints its URL once it listens.

Truth: a request waits in `fetch_price` for 0.2 s and in `load_cart` for 0.005 s, switched out; and
every 2 s one holds the hub for 0.25 s in `write_audit_log`, by a call that gevent has not patched.
"""

from gevent import monkey

monkey.patch_all()

import time  # noqa: E402

from gevent.pywsgi import WSGIServer  # noqa: E402

blocking_sleep = monkey.get_original("time", "sleep")
audits = [0.0]


def load_cart():
    time.sleep(0.005)


def fetch_price():
    time.sleep(0.2)


def write_audit_log():
    if time.monotonic() - audits[-1] > 2:
        audits.append(time.monotonic())
        blocking_sleep(0.25)


def checkout(environ, start_response):
    load_cart()
    fetch_price()
    write_audit_log()
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"paid"]


if __name__ == "__main__":
    server = WSGIServer(("127.0.0.1", 0), checkout, log=None)
    server.start()
    print(f"http://127.0.0.1:{server.server_port}/checkout", flush=True)
    server.serve_forever()

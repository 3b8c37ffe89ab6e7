"""A Flask service with a thread for each request. Prints its URL once it listens."""

import logging

from flask import Flask
from werkzeug.serving import make_server

app = Flask(__name__)


def collatz_steps(number):
    steps = 0
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        steps += 1
    return steps


@app.get("/collatz")
def collatz_handler():
    return {"longest": max(range(1, 3000), key=collatz_steps)}


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    print(f"http://127.0.0.1:{server.port}/collatz", flush=True)
    server.serve_forever()

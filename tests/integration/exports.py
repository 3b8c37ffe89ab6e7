"""Readers of every export, apart from the code that writes them; and a program to strain them.

Each reader gives the stacks, as {(outermost function, ..., innermost function): microseconds}.
"""

import gzip
import json
from collections import Counter, defaultdict
from html.parser import HTMLParser

from harness import function_of, parse_folded, wait_until, weight_under

ODD = '</script><!--<script>"a;b\\\n\u2028\x1b[0m関\U0001f525\udc80'
SHOWN = ODD.replace("\udc80", "\ufffd")

AWKWARD = f"""\
import gc, sys, threading, liveflame

ODD = {ODD!a}

def renamed():
    with liveflame.operation(ODD), liveflame.label(**{{ODD: ODD}}):
        threading.Event().wait()

names = {{"co_name": ODD, "co_filename": ODD}}
if sys.version_info >= (3, 11):
    names["co_qualname"] = ODD
renamed.__code__ = renamed.__code__.replace(**names)
threading.Thread(target=renamed, name=ODD, daemon=True).start()

def bottom():
    threading.Event().wait()

def descend(depth):
    return descend(depth - 1) if depth else bottom()

def top():
    descend(50_000)

gc.disable()
sys.setrecursionlimit(60_000)
threading.stack_size(512 << 20)
threading.Thread(target=top, name="deep", daemon=True).start()
input()
"""


def open_awkward(spawn):
    """A stopped child that has wall time under the name ODD, and 50,000 frames deep."""
    child = spawn.profiled(AWKWARD)
    wait_until(lambda: child.folded(mode="wall", label=f"operation:{SHOWN}"))
    wait_until(lambda: weight_under(child.folded(mode="wall"), "bottom"))
    child.post("api/v1/stop").ok()
    return child


def _summed(pairs):
    stacks = Counter()
    for stack, weight in pairs:
        stacks[tuple(stack)] += weight
    return dict(+stacks)


def read_json(body, mode):
    document = json.loads(body)
    stacks = []
    for parent, frame in document["stacks"]:
        outer = stacks[parent] if parent >= 0 else ()
        stacks.append((*outer, document["frames"][frame]["function"]))
    return _summed((stacks[row["stack"]], row[mode]) for row in document["samples"])


def read_folded(body):
    return _summed((map(function_of, stack), w) for stack, w in parse_folded(body).items())


def read_speedscope(body):
    document = json.loads(body)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    return _summed(
        ([names[index] for index in stack], weight)
        for profile in document["profiles"]
        for stack, weight in zip(profile["samples"], profile["weights"])
    )


class _Scripts(HTMLParser):
    def __init__(self):
        super().__init__()
        self.current = None
        self.texts = defaultdict(str)

    def handle_starttag(self, tag, attributes):
        self.current = dict(attributes).get("id") if tag == "script" else None

    def handle_endtag(self, tag):
        self.current = None

    def handle_data(self, data):
        self.texts[self.current] += data


def profile_in(page):
    """The text of the element that holds it, as a parser of HTML ends that."""
    parser = _Scripts()
    parser.feed(page.decode())
    return parser.texts["profile"]


def _varint(data, at):
    value = shift = 0
    while data[at] >= 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _packed(data):
    values, at = [], 0
    while at < len(data):
        value, at = _varint(data, at)
        values.append(value)
    return values


def _fields(data):
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = (8, at) if tag & 7 == 1 else _varint(data, at)  # 1 is 64 fixed bits
        if tag & 7:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def read_pprof(body):
    profile = _fields(gzip.decompress(body))
    strings = [text.decode() for text in profile[6]]
    functions = {row[1][0]: strings[row[2][0]] for row in map(_fields, profile[5])}
    places = {row[1][0]: functions[_fields(row[4][0])[1][0]] for row in map(_fields, profile[4])}
    return _summed(
        ([places[each] for each in reversed(_packed(row[1][0]))], _packed(row[2][0])[1] // 1000)
        for row in map(_fields, profile[2])
    )


def read_otlp(body, kind):
    """The profile whose sample type is `kind`, in that type's unit."""
    request = _fields(body)
    tables = _fields(request[2][0])
    strings = [text.decode() for text in tables[5]]

    def first(message, field):
        return (_fields(message)[field] or [0])[0]

    def stack_of(sample):
        places = _packed(first(tables[7][first(sample, 1)], 1))
        functions = (first(first(tables[2][place], 3), 1) for place in reversed(places))
        return [strings[first(tables[3][function], 1)] for function in functions]

    profiles = _fields(first(request[1][0], 2))[2]
    (profile,) = (each for each in profiles if strings[first(first(each, 1), 1)] == kind)
    return _summed((stack_of(each), sum(_packed(first(each, 4)))) for each in _fields(profile)[2])

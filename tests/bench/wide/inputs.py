"""Makes up names, bodies and logs of many shapes, the same ones each time."""
import base64
import functools
import json
import random
from typing import Any, Iterator

from support.logs import chain, request

ACCENTS = ["", "", "", "", "", "", "", "", "", ",", ".\n", " é", " 日本", ' "so"', "\t", " 100%", " a\\b", " /usr/bin"]


@functools.cache
def _words() -> list[str]:
    chance = random.Random(0)
    return ["".join(chance.choices("eetaoinshrdlucmfwypvbgkqjxz", k=chance.randint(2, 11))) for _ in range(5000)]


class Maker(random.Random):
    def word(self) -> str:
        return self.choice(_words())

    def host(self) -> str:
        return ".".join([*self.choices(_words(), k=self.randint(1, 3)), self.choice(["example", "test"])])

    def path(self) -> str:
        parts = [self.word, self.word, self.word, lambda: str(self.getrandbits(20)), lambda: self.randbytes(20).hex(),
                 lambda: f"{self.word()}%20{self.word()}.tar.gz"]
        return "".join(f"/{self.choice(parts)()}" for _ in range(self.randint(1, 6)))

    def prose(self) -> str:
        return " ".join(self.word() + self.choice(ACCENTS) for _ in range(self.randint(1, 40)))

    def secret(self) -> str:
        prefix = self.choice(["", "sk-", "ghp_", "xoxb-", "glpat-", "eyJ"])
        return prefix + self.choice([base64.b64encode, base64.b16encode])(self.randbytes(self.randint(15, 60))).decode()

    def value(self, depth: int = 0) -> Any:
        kinds = [self.prose, self.prose, self.path, self.random, lambda: self.getrandbits(30), lambda: None,
                 lambda: {self.word(): self.value(depth + 1) for _ in range(self.randint(0, 6))},
                 lambda: [self.value(depth + 1) for _ in range(self.randint(0, 4))]]
        return self.choice(kinds[:8 if depth < 4 else 6])()

    def values(self, size: int) -> list[Any]:
        """As JSON they fill about `size` bytes."""
        values = []
        while size > 0:
            values.append({"role": self.word(), "content": self.value()})
            size -= len(json.dumps(values[-1]))
        return values

    def document(self, fields: int) -> str:
        """GraphQL, with a fragment for each of its fields."""
        tops = [f"a{n}: node(id: {json.dumps(self.word())}, first: {n}) {{ ...F{n} }}" for n in range(fields)]
        fragments = [f"fragment F{n} on T {{ {self.word()} {{ {self.word()} {self.word()} }} }}" for n in range(fields)]
        return "\n".join(["query Q {", *tops, "}", *fragments])

    def push(self, refs: int, folder: str) -> bytes:
        commands = [f"{self.randbytes(20).hex()} {self.randbytes(20).hex()} refs/heads/{folder}/{self.word()}/{number}"
                    + ("" if number else "\0report-status") for number in range(refs)]
        return "".join(f"{len(command) + 4:04x}{command}" for command in commands).encode() + b"0000PACK"

    def _records(self, count: int) -> Iterator[dict[str, Any]]:
        hosts = [self.host() for _ in range(count // 100)]
        for number in range(count // 4):
            host, denial = self.choice(hosts), self.choice([{}, {}, {}, {"reason": "not-allowed"}])
            yield {"event": "exec", "pid": number + 3, "ppid": self.randint(2, number + 2), "cwd": self.path(),
                   "path": f"/usr/bin/{self.word()}", "argv": self.prose().split()[:8]}
            yield {"event": "dns", "verdict": "allow", "host": host, "type": "A"}
            yield request(self.choice(["GET", "GET", "POST", "PUT"]), host, self.path(), **denial or {"observed": True})
            yield {"event": "response", "of": 4 * number + 3, "status": 200, "sent": self.getrandbits(12),
                   "received": self.getrandbits(18), "ms": self.getrandbits(9), "address": "192.0.2.7"}

    def log(self, count: int) -> str:
        """Of an observed task, with a host for every 100 records."""
        return "".join(chain(self._records(count)))

"""The name server of the lab's internet, which records what it is asked."""
import ipaddress
import socket
import threading

import dnslib


class NameServer:
    """`names` maps a name to its addresses. `queries` lists each (name, type) asked. `ttl` goes into answers.

    `delays_s` maps a type to the time that its answers take. The types in `failing` get SERVFAIL.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self.reset()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((address, 53))
        threading.Thread(target=self._serve, daemon=True).start()

    def reset(self) -> None:
        self.names: dict[str, list[str]] = {}
        self.queries: list[tuple[str, str]] = []
        self.ttl = 60
        self.delays_s: dict[str, float] = {}
        self.failing: set[str] = set()

    def _serve(self) -> None:
        while True:
            packet, sender = self._socket.recvfrom(4096)
            reply = self._answer(dnslib.DNSRecord.parse(packet))
            if delay_s := self.delays_s.get(dnslib.QTYPE[reply.q.qtype]):
                threading.Timer(delay_s, self._socket.sendto, (reply.pack(), sender)).start()
            else:
                self._socket.sendto(reply.pack(), sender)

    def _answer(self, query: dnslib.DNSRecord) -> dnslib.DNSRecord:
        name, kind = str(query.q.qname).rstrip(".").lower(), dnslib.QTYPE[query.q.qtype]
        self.queries.append((name, kind))
        reply = query.reply()
        if kind in self.failing:
            reply.header.rcode = dnslib.RCODE.SERVFAIL
            return reply
        if name not in self.names:
            reply.header.rcode = dnslib.RCODE.NXDOMAIN
        for address in self.names.get(name, []):
            if kind == ("AAAA" if ":" in address else "A"):
                data = getattr(dnslib, kind)(tuple(ipaddress.ip_address(address).packed))
                reply.add_answer(dnslib.RR(query.q.qname, query.q.qtype, ttl=self.ttl, rdata=data))
        return reply

/* The workload's name server. It answers every query itself and forwards none, so a name can carry nothing out. */
#pragma once

#include "gateway/proxy/proxy.h"

enum { DNS_PORT = 53 };

/* Takes the socket that `struct sandbox_sockets` describes. */
void dns_serve_datagrams(struct proxy *proxy, int fd);

/* Takes a connection on which queries come over TCP. */
void dns_serve_connection(struct proxy *proxy, int fd, const struct sender_socket *socket);

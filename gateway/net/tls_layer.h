/* Runs one TLS connection from memory to memory, so that its stream can move many records with each system call. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"
#include "gateway/net/loop.h"

struct tls_layer;

/* Takes `ssl`, which is set up to connect or to accept. Records to be sent are appended to `wire`. */
struct tls_layer *tls_layer_new(struct loop *loop, SSL *ssl, struct buffer *wire);

/* Takes `outer`, if it is not NULL, inside which the new layer's records then travel. The first that it is given to
 * open are ones that have come out of `outer` already. */
void tls_layer_nest(struct tls_layer *layer, struct tls_layer *outer);

void tls_layer_free(struct tls_layer **layer);

enum tls_status { TLS_OPEN, TLS_CLOSED_BY_PEER, TLS_FAILED };

/* Takes all of `records`, moves the handshake on, and appends the plain text to `plain`, also if it then fails. */
MUST_USE enum tls_status tls_layer_open(struct tls_layer *layer, struct span records, struct buffer *plain,
                                        struct error *error);

/* Only after the handshake. Small writes are gathered into one record, which `tls_layer_seal` sends off. */
void tls_layer_write(struct tls_layer *layer, struct span plain);
void tls_layer_seal(struct tls_layer *layer);

/* Seals, and sends close_notify. */
void tls_layer_finish(struct tls_layer *layer);

bool tls_layer_is_ready(const struct tls_layer *layer);
SSL *tls_layer_ssl(const struct tls_layer *layer);

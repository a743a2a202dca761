/* Puts a gateway's editions in force. A reload that fails at any step changes nothing. */
#pragma once

#include "gateway/keeper/serve/server.h"

/* For the start. It waits for the secrets' commands. */
MUST_USE bool reload_first(struct server *server, struct error *error);

/* A worker waits for the commands, and all goes on as before meanwhile. Standard error tells how it went. */
void reload_begin(struct server *server);

/* Frees the earlier editions' served policies that no task needs any more; for the end, all of them. */
void reload_sweep(struct server *server, bool is_end);

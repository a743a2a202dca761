/* Puts what the proxy sees on record. Records are written together at the end of each turn of the loop, or sooner if
 * anything is about to leave. If that fails the process ends, so nothing leaves unrecorded. Only a closing record,
 * which tells of what has left already, holds nothing up: it may wait for the next turn, which then begins at once. */
#pragma once

#include <sys/queue.h>

#include "base/proxy_link.h"
#include "gateway/audit/writer.h"
#include "gateway/net/loop.h"
#include "gateway/proxy/tracer.h"
#include "rules/decide.h"

struct journal {
    struct audit_writer *writer;
    struct policy *const *policy; /* the one in force */
    struct event *flush;
    bool holds_up_output;        /* a record is waiting that must come first */
    struct address last_address; /* of a closing record, kept with its text because inet_ntop is slow */
    char last_address_text[ADDRESS_TEXT_BYTES];
    int keeper, front;  /* the channels to them */
    uint64_t max_bytes; /* past which the front is told, once, to end the task */
    bool is_full, is_hearsay;
    LIST_HEAD(, account) accounts; /* the newest first */
    size_t account_count;
    struct proxy_usage usage;
    struct tracer tracer;

    /* Runs as soon as a reason of `stop-on` has a record, and does not return. */
    void (*stop)(struct journal *journal, enum reason reason);
};

/* A lookup, a connection or a request, and what became of it. What is empty is left out of the record. */
struct attempt {
    const char *event;
    const struct account *of; /* the allowing record that this denial overturns */
    enum reason reason;
    const char *protocol, *scheme, *type;
    struct span method, host, path;
    uint16_t port;
    const char *rule, *credential;
    struct span tool;    /* the MCP tools that a request calls */
    struct span claimed; /* the name that did not agree with `host` */
    struct span detail;  /* a sentence on the reason */
    struct span suggest; /* the rule that would allow it */
    uint64_t count;
    struct sender_socket socket; /* that it came from, by which a denial's sender is found */
    const struct sender *sender; /* if that is known already */
    bool is_quiet, is_websocket;
    bool is_observed; /* no rule allows it, but the mode does */
};

/* A connection or an exchange between its opening record and its closing one. */
struct account {
    LIST_ENTRY(account) in_journal;
    bool is_open, is_exchange;
    struct account *connection; /* of an exchange, while both are open */
    size_t exchange_count;      /* of a connection */
    uint64_t seq, opened_us;

    /* For the owner to keep up. */
    uint64_t sent_bytes, received_bytes, tokens;
    unsigned status;
    struct address address;
    bool has_address;
};

/* Takes the log and the link from `start`. Set `policy`, and `stop` if it is wanted, before the first attempt. */
void journal_init(struct journal *journal, struct loop *loop, const struct proxy_start *start, int keeper,
                  uint64_t max_bytes);

/* For any event: add its fields with base/emit.h. `journal_end` gives the record's `seq`. */
struct buffer *journal_begin(struct journal *journal, const char *event);
uint64_t journal_end(struct journal *journal);

/* Begins a `policy` record. */
struct buffer *journal_begin_policy(struct journal *journal, struct span action);

/* Gives the record's `seq`. It does not return for a denial whose reason `stop-on` names. */
uint64_t journal_attempt(struct journal *journal, const struct attempt *attempt);

/* `seq` is the opening record's. `connection` is NULL, except for an exchange. */
void journal_open(struct journal *journal, struct account *account, uint64_t seq, struct account *connection);

/* Writes the `response` or `close` record, if the account is open. `error` may be NULL. */
void journal_close(struct journal *journal, struct account *account, const char *error);

/* The same in two steps, for a record with more fields. End it with `journal_end`. */
struct buffer *journal_begin_close(struct journal *journal, struct account *account, const char *error);

/* Writes what is waiting now, and ends the process if it cannot. */
void journal_flush(struct journal *journal);

/* Tells the keeper, and ends the process. */
_Noreturn void journal_give_up(int keeper, const struct error *error);

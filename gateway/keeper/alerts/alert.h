/* Tells which of a log's records are alerts. An alert is a record as a JSON object, with a few members added. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "rules/receiver.h"

/* False for most records that have no severity, at a fraction of the cost of parsing them. */
bool alert_is_possible(struct span record);

/* Of a reason or an event; SEVERITY_INFO for one that has none of its own. */
enum severity alert_kind_severity(struct span kind);

/* SEVERITY_INFO for a record that is no alert. */
enum severity alert_severity(const json_t *record);

/* Its reason, or else its event. */
const char *alert_kind(const json_t *alert);

bool alert_is_last(const json_t *alert);
uint64_t alert_count(const json_t *alert);
uint64_t alert_time_ms(const json_t *alert);

/* Cuts what could make a receiver refuse it for its size. */
void alert_shorten(json_t *alert);

/* One printable line for a person. */
void alert_append_title(const json_t *alert, struct buffer *out);

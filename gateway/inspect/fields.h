/* Holds the fields of a JSON body to a rule's `json`. */
#pragma once

#include "gateway/inspect/subject.h"

MUST_USE bool fields_meet(struct subject *subject, const struct terms *terms, struct error *error);

/* The same, but for the fields in `excused`, a set by index. */
MUST_USE bool fields_meet_except(struct subject *subject, const struct field_conditions *fields, uint64_t excused,
                                 struct error *error);

/* The set of the `fields` of which `other` speaks too, by naming them or something inside them. */
uint64_t fields_named_by(const struct field_conditions *fields, const struct field_conditions *other);

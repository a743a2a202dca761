/* Undoes a body's `Content-Encoding` (gzip, deflate or zstd) in steps of bounded size. */
#pragma once

#include "base/error.h"
#include "gateway/http/message.h"

enum { CODING_STEP_BYTES = 64 * 1024 };

struct coding_decoder;

/* Leaves in a request's `Accept-Encoding` only what can be decoded. */
void coding_narrow_offer(struct http_fields *fields, struct arena *arena);

/* Gives NULL for a body that has no coding. Fails for an unknown one, or for several; the error quotes no field. */
MUST_USE bool coding_decoder_new(const struct http_fields *fields, struct coding_decoder **out, struct error *error);

/* Takes bytes from the front of `input`. `output` lasts until the next step. Step again while input is left or the
 * output is a full CODING_STEP_BYTES. */
MUST_USE bool coding_decoder_step(struct coding_decoder *decoder, struct span *input, struct span *output,
                                  struct error *error);

/* Fails if the input so far stops short of the end of its stream. No input at all is an empty body. */
MUST_USE bool coding_decoder_end(const struct coding_decoder *decoder, struct error *error);

void coding_decoder_free(struct coding_decoder **decoder);

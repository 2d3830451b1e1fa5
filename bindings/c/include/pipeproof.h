/* pipeproof: proves a function equal before and after software pipelining, or refutes it.
 *
 * Text goes in and JSON comes out. Every function may be called from many threads at once. None
 * throws, unwinds, or handles a signal. */

#ifndef PIPEPROOF_H
#define PIPEPROOF_H

#ifdef __cplusplus
extern "C" {
#endif

/* What a check returns: the first of 1, 2 and 3 that applies to any function, as the program does. */
enum pipeproof_status {
    PIPEPROOF_PASSED = 0, /* each function is proved or unchanged */
    PIPEPROOF_REFUTED = 1,
    PIPEPROOF_BAD_INPUT = 2,
    PIPEPROOF_UNKNOWN = 3,
    PIPEPROOF_INTERNAL_FAILURE = 4
};

/* A switch that stops the checks that have it. */
typedef struct pipeproof_cancellation pipeproof_cancellation;

/* Checks each function of `before` against `after`, which are UTF-8 text in one of the formats of
 * `pipeproof check`, and returns a pipeproof_status.
 *
 * `options` is a JSON object such as {"format": "mir", "timeout": 10}, or null.
 * `cancellation` may be null.
 * Unless `json` is null, it is always set, to a string for pipeproof_free. That is {"results": [...]},
 * with an object for each function, or {"error": "..."} if nothing could be checked. */
int pipeproof_check(const char *before, const char *after, const char *options,
                    const pipeproof_cancellation *cancellation, char **json);

/* Frees the JSON of a check. It takes null too. */
void pipeproof_free(char *json);

pipeproof_cancellation *pipeproof_cancellation_new(void);

/* Makes each check that has this switch, now or later, end soon with PIPEPROOF_UNKNOWN for the
 * functions that are left. It may be called from a signal handler. */
void pipeproof_cancel(const pipeproof_cancellation *cancellation);

/* No check may still be using it. It takes null too. */
void pipeproof_cancellation_free(pipeproof_cancellation *cancellation);

/* Such as "0.1.0". It is not to be freed. */
const char *pipeproof_version(void);

#ifdef __cplusplus
}
#endif

#endif

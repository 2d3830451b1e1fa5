/* What a caller in C can get wrong, and cancellation. */

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <pipeproof.h>

static int failures;

static void expect(const char *before, const char *after, const char *options,
                   const pipeproof_cancellation *cancellation, int status, const char *words) {
    char *json = NULL;
    int found = pipeproof_check(before, after, options, cancellation, &json);
    if (found != status || !strstr(json, words)) {
        printf("expected %d and %s, got %d and %s\n", status, words, found, json);
        failures++;
    }
    pipeproof_free(json);
}

static void *cancel_soon(void *cancellation) {
    usleep(200000);
    pipeproof_cancel(cancellation);
    return NULL;
}

int main(void) {
    const char *one = "func @f(%n: i64) {\n ret %n\n}", *odd = "func @f(%n: i64) {\n %m = or %n, 1\n ret %m\n}";
    expect(one, one, NULL, NULL, PIPEPROOF_PASSED, "\"unchanged\"");
    expect(one, odd, NULL, NULL, PIPEPROOF_REFUTED, "\"witness\"");
    expect(one, odd, "{\"assume\": \"n % 2 == 1\"}", NULL, PIPEPROOF_PASSED, "\"proved\"");
    expect(one, NULL, NULL, NULL, PIPEPROOF_BAD_INPUT, "after is a null pointer");
    expect(one, "func @f(\xff", NULL, NULL, PIPEPROOF_BAD_INPUT, "after.loop:1");
    expect(one, one, "{\"function\": \"g\"}", NULL, PIPEPROOF_BAD_INPUT, "no function g");
    expect(one, one, "{\"timout\": 1}", NULL, PIPEPROOF_BAD_INPUT, "unknown field `timout`");
    expect(one, one, "{\"timeout\": -1}", NULL, PIPEPROOF_BAD_INPUT, "timeout");
    expect(one, one, "[", NULL, PIPEPROOF_BAD_INPUT, "\"error\"");
    failures += pipeproof_check(one, odd, NULL, NULL, NULL) != PIPEPROOF_REFUTED;

    /* No solver shows soon that a quotient and a remainder add up. */
    const char *whole = "func @f(%a: i64, %b: i64) {\n ret %a\n}";
    const char *parts = "func @f(%a: i64, %b: i64) {\n %q = sdiv %a, %b\n %r = srem %a, %b\n"
                        " %p = mul %q, %b\n %s = add %p, %r\n ret %s\n}";
    pipeproof_cancellation *cancellation = pipeproof_cancellation_new();
    pthread_t thread;
    pthread_create(&thread, NULL, cancel_soon, cancellation);
    expect(whole, parts, NULL, cancellation, PIPEPROOF_UNKNOWN, "cancelled");
    pthread_join(thread, NULL);
    pipeproof_cancellation_free(cancellation);

    pipeproof_cancel(NULL);
    pipeproof_cancellation_free(NULL);
    pipeproof_free(NULL);
    return failures || !*pipeproof_version();
}

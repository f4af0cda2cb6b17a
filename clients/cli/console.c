/* What the user sees: messages, the progress bar, and the way the program ends. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/program.h"
#include "base/thread.h"
#include "cli.h"

enum { BAR_WIDTH = 30, MAX_REMEMBERED = 100 };

#define BAR_DELAY_S 0.25 /* a quick job shows no bar */
#define BAR_PERIOD_S 0.1

qw_error failure;
qw_cluster *cluster;

static struct {
    bool is_natural;
    int verbosity;
    bool has_terminal;
    bool shows_bar;
    bool counts_rounds; /* so the stages inside a round are not shown */
    double next_bar_s;
    const char *warnings[MAX_REMEMBERED];
    int n_warnings;
} console;

static void clear_bar(void) {
    if (console.shows_bar) (void)fputs("\r\033[K", stderr);
    console.shows_bar = false;
}

static void draw_bar(const char *stage, int64_t done, int64_t total) {
    if (!console.has_terminal || qw_seconds() < console.next_bar_s) return;
    console.next_bar_s = qw_seconds() + BAR_PERIOD_S;
    console.shows_bar = true;
    if (total <= 0 || done > total) {
        (void)fprintf(stderr, "\r%s...\033[K", stage);
        return;
    }
    const double share = (double)done / (double)total;
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    (void)fprintf(stderr, "\r%s [%s] %3.0f%%\033[K", stage, bar, 100 * share);
}

void console_rounds(int32_t done, int32_t total) {
    char stage[64];
    (void)snprintf(stage, sizeof stage, "round %d of %d", done, total);
    console.counts_rounds = done < total;
    draw_bar(stage, done, total);
}

static bool on_progress(void *context, const char *stage, int64_t done, int64_t total) {
    (void)context;
    if (!console.counts_rounds) draw_bar(stage, done, total);
    return !qw_program_is_interrupted();
}

/* Every Dataset and the trainer parse the same parameters, and would each warn of them. */
static bool is_repeated(const char *warning) {
    for (int i = 0; i < console.n_warnings; i++) {
        if (strcmp(console.warnings[i], warning) == 0) return true;
    }
    if (console.n_warnings < MAX_REMEMBERED) {
        console.warnings[console.n_warnings++] = format("%s", warning);
    }
    return false;
}

/* Metrics are results; everything else is a message. */
static void on_message(void *context, qw_log_level level, const char *message) {
    static const char *const labels[] = {"Warning", "Info", "Debug"};
    (void)context;
    if (level == QW_LOG_WARNING && is_repeated(message)) return;
    clear_bar();
    FILE *stream = strncmp(message, "Iteration:", 10) == 0 ? stdout : stderr;
    if (console.is_natural) {
        (void)fprintf(stream, "%s%s\n", level == QW_LOG_WARNING ? "warning: " : "", message);
    } else {
        (void)fprintf(stream, "[Quickwood] [%s] %s\n", labels[level], message);
    }
    (void)fflush(stream);
}

void console_start(const job *task) {
    console.is_natural = task->command != NULL;
    console.verbosity = setting_int(task, "verbosity");
    console.has_terminal = console.verbosity >= 0 && qw_is_terminal(stderr);
    console.next_bar_s = qw_seconds() + BAR_DELAY_S;
    qw_set_log_callback(on_message, NULL);
    qw_set_progress_callback(on_progress, NULL);
    qw_program_catch_interrupts();
}

void console_hide_bar(void) {
    if (qw_is_terminal(stdout)) console.has_terminal = false;
}

void tell(const char *pattern, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, pattern);
    (void)vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    if (console.verbosity >= (console.is_natural ? 0 : 1)) on_message(NULL, QW_LOG_INFO, message);
}

const char *printable(const char *name) {
    char *shown = allocate(4 * strlen(name) + 1, 1);
    for (char *to = shown; *name; name++) {
        if (iscntrl((unsigned char)*name))
            to += snprintf(to, sizeof "\\x00", "\\x%02x", *name);
        else
            *to++ = *name;
    }
    return shown;
}

void print(const char *pattern, ...) {
    va_list arguments;
    clear_bar();
    va_start(arguments, pattern);
    (void)vprintf(pattern, arguments);
    va_end(arguments);
}

void fail(int exit_status, const char *pattern, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, pattern);
    (void)vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    clear_bar();
    (void)fprintf(stderr, "quickwood: %s\n", message);
    if (cluster) qw_cluster_abort(cluster, message);
    qw_program_end_if_interrupted();
    exit(exit_status);
}

void check(qw_status status) {
    if (status != QW_OK) fail(EXIT_FAILURE, "%s", failure.message);
    if (qw_program_is_interrupted()) fail(EXIT_FAILURE, "Interrupted");
}

void finish(void) {
    clear_bar();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail(EXIT_FAILURE, "Could not write to standard output: %s", strerror(errno));
    }
    qw_cluster_free(cluster);
    exit(EXIT_SUCCESS);
}

#include "cluster/roster.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/switches.h"

enum { MAX_PORT = 65535, V4_LOOPBACK_NET = 127 };
#define BLANKS " \t\r"

static bool read_number(const char *text, int32_t low, int32_t high, int32_t *out) {
    const char *end = text + strlen(text);
    int64_t value = 0;
    if (qw_scan_int64(text, end, &value) != end || value < low || value > high) return false;
    *out = (int32_t)value;
    return true;
}

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t n = strlen(text); n > 0 && strchr(BLANKS, text[n - 1]); n--) text[n - 1] = '\0';
    return text;
}

/* "host:port", "[v6 address]:port" or "host port". The entry is taken apart in place. */
static qw_status read_address(char *entry, qw_address *out, qw_error *err) {
    char *gap = strpbrk(entry, BLANKS);
    if (!gap) gap = strrchr(entry, ':');
    int32_t port = 0;
    if (!gap || gap == entry || !read_number(trim(gap + 1), 0, MAX_PORT, &port))
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "A machine is written address:port, with a port up to %d; got \"%.200s\"",
                       MAX_PORT, entry);
    *gap = '\0';
    if (entry[0] == '[' && gap[-1] == ']') {
        gap[-1] = '\0';
        entry++;
    }
    return qw_address_find(entry, (uint16_t)port, out, err);
}

/* Entries are parted by commas or line ends. One may be "rank=N", which says which is ours. */
static qw_status read_entries(char *list, qw_roster *roster, qw_error *err) {
    size_t capacity = 0;
    char *rest = NULL;
    for (char *entry = strtok_r(list, ",\n", &rest); entry; entry = strtok_r(NULL, ",\n", &rest)) {
        entry = trim(entry);
        if (!entry[0]) continue;
        if (strncmp(entry, "rank=", strlen("rank=")) == 0) {
            if (read_number(entry + strlen("rank="), 0, INT32_MAX, &roster->rank)) continue;
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "\"%.200s\" does not name a rank", entry);
        }
        if (roster->size == QW_MAX_PROCESSES)
            return QW_FAIL(err, QW_ERROR_ARGUMENT, "A run has at most %d machines",
                           QW_MAX_PROCESSES);
        QW_CHECK(QW_RESERVE(&roster->addresses, &capacity, roster->size + 1, err));
        QW_CHECK(read_address(entry, &roster->addresses[roster->size++], err));
    }
    return QW_OK;
}

static qw_status fit_count(const qw_params *params, qw_roster *roster, qw_error *err) {
    if (roster->size == 0) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The list of machines is empty");
    if (!QW_GIVEN(params, num_machines) || params->num_machines == roster->size) return QW_OK;
    if (params->num_machines > roster->size)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "num_machines is %d, but only %d are listed",
                       params->num_machines, roster->size);
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "num_machines is %d, but %d are listed, so the rows of the others would be "
                   "left out. List only the machines that take part",
                   params->num_machines, roster->size);
}

static qw_status check_distinct(const qw_roster *roster, qw_error *err) {
    const qw_address *addresses = roster->addresses;
    if (addresses[0].port == 0)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The first machine needs a port other than 0");
    for (int32_t a = 0; a < roster->size; a++)
        for (int32_t b = 0; b < a && addresses[a].port != 0; b++)
            if (memcmp(&addresses[a], &addresses[b], sizeof *addresses) == 0)
                return QW_FAIL(err, QW_ERROR_ARGUMENT, "The machine %s is listed twice",
                               qw_address_spell(addresses[a]).text);
    return QW_OK;
}

static qw_status find_self(int32_t port, qw_roster *roster, qw_error *err) {
    if (roster->rank >= roster->size)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "rank=%d is not one of the %d machines",
                       roster->rank, roster->size);
    if (roster->rank >= 0) return QW_OK;
    for (int32_t rank = 0; rank < roster->size; rank++) {
        const qw_address address = roster->addresses[rank];
        if (address.port != port || !qw_address_is_local(address)) continue;
        if (roster->rank >= 0)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "Both %s and %s could be this process: give them different ports, or "
                           "add rank=N to the list of machines",
                           qw_address_spell(roster->addresses[roster->rank]).text,
                           qw_address_spell(address).text);
        roster->rank = rank;
    }
    if (roster->rank >= 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "Machine list file doesn't contain the local machine: no entry has an address "
                   "of this machine and the port local_listen_port=%d",
                   port);
}

static qw_status read_list(const qw_params *params, qw_roster *roster, qw_error *err) {
    qw_status status = QW_OK;
    char *list = NULL;
    size_t size_bytes = 0;
    if (params->machines[0])
        QW_TRY(qw_string_copy(&list, params->machines, err));
    else
        QW_TRY(qw_file_read(params->machine_list_filename, &list, &size_bytes, err));
    QW_TRY(read_entries(list, roster, err));
    QW_TRY(fit_count(params, roster, err));
    QW_TRY(check_distinct(roster, err));
    QW_TRY(find_self(params->local_listen_port, roster, err));
done:
    qw_free(list);
    return status;
}

static qw_status read_variable(const char *name, int32_t low, int32_t high, int32_t *out,
                               qw_error *err) {
    const char *text = getenv(name);
    if (text && read_number(text, low, high, out)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The environment variable %s must be a number from %d to %d; it is %.200s", name,
                   low, high, text ? text : "not set");
}

/* Many systems give their own host name a loopback address, and torchrun passes that name on. */
static void warn_if_unreachable(const qw_params *params, const qw_roster *roster,
                                const char *host) {
    const qw_address first = roster->addresses[0];
    const uint8_t v6_loopback[sizeof first.bytes] = {[sizeof first.bytes - 1] = 1};
    const bool is_loopback = first.is_v6 ? memcmp(first.bytes, v6_loopback, sizeof first.bytes) == 0
                                         : first.bytes[0] == V4_LOOPBACK_NET;
    if (!is_loopback || qw_switch("LOCAL_WORLD_SIZE", roster->size) >= roster->size) return;
    qw_log(
        params->verbosity, QW_LOG_WARNING,
        "MASTER_ADDR is %s, which here means %s, so ranks on other machines cannot reach rank 0. "
        "Give torchrun an address that they can reach, as --local-addr or --master-addr",
        host, qw_address_spell(first).text);
}

static qw_status read_environment(const qw_params *params, qw_roster *roster, qw_error *err) {
    const char *host = getenv("MASTER_ADDR");
    if (!host)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Training on several machines needs `machines`, `machine_list_filename`, "
                       "or torchrun's MASTER_ADDR, MASTER_PORT, WORLD_SIZE and RANK");
    QW_CHECK(read_variable("WORLD_SIZE", 1, QW_MAX_PROCESSES, &roster->size, err));
    QW_CHECK(read_variable("RANK", 0, roster->size - 1, &roster->rank, err));
    if (QW_GIVEN(params, num_machines) && params->num_machines != roster->size)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "num_machines is %d, but WORLD_SIZE is %d",
                       params->num_machines, roster->size);

    int32_t port = params->local_listen_port;
    if (!QW_GIVEN(params, local_listen_port)) {
        QW_CHECK(read_variable("MASTER_PORT", 1, MAX_PORT - 1, &port, err));
        port++; /* the launcher's own store listens on MASTER_PORT */
        roster->has_derived_port = true;
    }
    roster->is_from_launcher = true;
    QW_CHECK(QW_CALLOC(&roster->addresses, roster->size, err));
    QW_CHECK(qw_address_find(host, (uint16_t)port, &roster->addresses[0], err));
    warn_if_unreachable(params, roster, host);
    return QW_OK;
}

qw_status qw_roster_read(const qw_params *params, qw_roster *out, qw_error *err) {
    *out = (qw_roster){.rank = -1};
    if (params->machines[0] || params->machine_list_filename[0]) return read_list(params, out, err);
    return read_environment(params, out, err);
}

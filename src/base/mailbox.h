/* Carries messages from other threads to the one that entered the library. */
#ifndef QW_BASE_MAILBOX_H
#define QW_BASE_MAILBOX_H

#include "base/error.h"
#include "base/thread.h"

typedef struct qw_mailbox {
    qw_mutex lock;
    struct qw_letter *first;
    struct qw_letter *last;
} qw_mailbox;

#define QW_MAILBOX_INIT ((qw_mailbox){.lock = QW_MUTEX_INIT})

/* A qw_log_fn whose context is the mailbox. A message for which there is no memory is lost. */
void qw_mailbox_post(void *mailbox, qw_log_level level, const char *message);

/* Hands the messages to the user, in order. An empty mailbox owns nothing. */
void qw_mailbox_deliver(qw_mailbox *mailbox);

#endif

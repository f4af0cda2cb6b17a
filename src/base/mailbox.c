#include "base/mailbox.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"

typedef struct qw_letter {
    struct qw_letter *next;
    qw_log_level level;
    char message[];
} qw_letter;

void qw_mailbox_post(void *mailbox, qw_log_level level, const char *message) {
    qw_mailbox *self = mailbox;
    const size_t size_bytes = strlen(message) + 1;
    qw_letter *letter = NULL;
    if (qw_alloc(&letter, 1, sizeof *letter + size_bytes, true, NULL) != QW_OK) return;
    letter->level = level;
    memcpy(letter->message, message, size_bytes);
    qw_mutex_lock(&self->lock);
    *(self->last ? &self->last->next : &self->first) = letter;
    self->last = letter;
    qw_mutex_unlock(&self->lock);
}

void qw_mailbox_deliver(qw_mailbox *mailbox) {
    qw_mutex_lock(&mailbox->lock);
    qw_letter *letter = mailbox->first;
    mailbox->first = mailbox->last = NULL;
    qw_mutex_unlock(&mailbox->lock);
    while (letter) {
        qw_letter *next = letter->next;
        qw_log_deliver(letter->level, letter->message);
        qw_free(letter);
        letter = next;
    }
}

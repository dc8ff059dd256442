#pragma once

typedef void *pthread_mutex_t;
#define PTHREAD_MUTEX_INITIALIZER 0
#define pthread_mutex_lock AcquireSRWLockExclusive
#define pthread_mutex_unlock ReleaseSRWLockExclusive
/* Windows has no fork. */
#define pthread_atfork(before, in_parent, in_child) (void)(in_child)

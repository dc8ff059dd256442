/* The POSIX calls of the fake drivers, for Windows. The compiler includes this file first. */
#pragma once

#define __USE_MINGW_ANSI_STDIO 1
#include <signal.h>

/* windows.h would take names that the fakes use. */
__declspec(dllimport) void Sleep(unsigned long milliseconds);
__declspec(dllimport) void *GetModuleHandleA(const char *name);
__declspec(dllimport) void *GetProcAddress(void *module, const char *name);
__declspec(dllimport) void AcquireSRWLockExclusive(void **lock);
__declspec(dllimport) void ReleaseSRWLockExclusive(void **lock);

#define pause() Sleep(1000)
/* Windows' own `raise` only exits, where a driver's crash is an access violation. */
#define raise(signal) (*(volatile int *)0 = (signal))

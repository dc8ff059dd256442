/* bcryptprimitives.dll, from which Rust programs take random bytes. wine 8 lacks it. */
#include <windows.h>

#include <ntsecapi.h>

BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T size) { return RtlGenRandom(buffer, size); }

#pragma once

/* The fake libcuda opens only itself. */
#define dlopen(name, flags) GetModuleHandleA("nvcuda.dll")
#define dlsym GetProcAddress

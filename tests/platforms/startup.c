/* The symbols that a Rust DLL takes from Microsoft's static start-up library, which only comes with
 * Visual Studio. For tests only: a release is linked on Windows. */

typedef void (*tls_callback)(void *module, unsigned reason, void *reserved);

/* The linker sorts sections by the text after `$`, so these pairs enclose the crate's thread-local
 * data and the functions that free it. */
__attribute__((section(".tls"))) char first_thread_local;
__attribute__((section(".tls$ZZZ"))) char last_thread_local;
__attribute__((section(".CRT$XLA"))) const tls_callback before_callbacks = 0;
__attribute__((section(".CRT$XLZ"))) const tls_callback after_callbacks = 0;

unsigned _tls_index;

/* IMAGE_TLS_DIRECTORY64, which the linker finds by this name. */
const struct {
    const void *data, *data_end, *index, *callbacks;
    unsigned zero_fill, characteristics;
} _tls_used = {
    .data = &first_thread_local,
    .data_end = &last_thread_local,
    .index = &_tls_index,
    .callbacks = &before_callbacks + 1,
};

/* Code that uses floating point refers to this. */
int _fltused;

/* Panics are C++ exceptions, whose type names this table. Nothing calls through it. */
const void *const type_info_table __asm__("\"??_7type_info@@6B@\"") = 0;

/* The extension is never unloaded. */
int atexit(void (*function)(void)) { return 0; }

int _DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }

//! Opens a vendor's shared library as a [`Library`]. The `functions!` macro declares the library's
//! C functions, any of which an old driver may lack.

use std::{
    error::Error as _,
    ffi::{CStr, c_char, c_void},
    mem::ManuallyDrop,
    path::{Path, PathBuf},
};

use super::{OpenError, os};

/// An open shared library. It is never unloaded, because drivers leave threads and exit handlers
/// that point into their code.
pub struct Library(ManuallyDrop<libloading::Library>);

impl Library {
    /// Opens a path, or a bare name through the system's search.
    pub fn open(name: &Path) -> Result<Self, OpenError> {
        let error = match load(name) {
            Ok(library) => return Ok(Self(ManuallyDrop::new(library))),
            Err(error) => error,
        };
        // libloading's own text is only "dlopen failed".
        let message = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        Err(if is_missing(name, &message) {
            OpenError::NotFound(name.display().to_string())
        } else {
            OpenError::Unloadable(message)
        })
    }

    /// # Safety
    /// `F` must be the function pointer type of the C declaration of `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library outlives every copy.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }

    /// The real path of the file that defines `symbol`.
    pub fn file_defining(&self, symbol: &str) -> Option<PathBuf> {
        // SAFETY: any symbol has an address, and this one is not called.
        let address = unsafe { self.function::<*const c_void>(symbol) }?;
        os::file_at(address)
    }
}

#[cfg(not(windows))]
fn load(name: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: this runs the vendor's initialisers, as any program that uses a GPU does.
    unsafe { libloading::Library::new(name.as_os_str()) }
}

#[cfg(windows)]
fn load(name: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::windows as win;
    // A bare name is a driver library, so look only in System32 and not in the working folder.
    let flags = if name.is_absolute() {
        win::LOAD_WITH_ALTERED_SEARCH_PATH
    } else {
        win::LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | win::LOAD_LIBRARY_SEARCH_SYSTEM32
    };
    // This kind of search does not take forward slashes.
    let path: PathBuf = os::system_folder().join(name).components().collect();
    // SAFETY: this runs the vendor's initialisers, as any program that uses a GPU does.
    unsafe { win::Library::load_with_flags(path.as_os_str(), flags) }.map(Into::into)
}

/// True if the library itself is missing, and not just one of its dependencies.
fn is_missing(name: &Path, message: &str) -> bool {
    if cfg!(windows) || name.is_absolute() {
        return !os::system_folder().join(name).exists();
    }
    let name = name.display();
    let glibc = format!("{name}: cannot open shared object file: No such file");
    let musl = format!("Error loading shared library {name}: No such file");
    message.starts_with(&glibc) || message.starts_with(&musl)
}

/// The text before the first NUL of a buffer that a driver filled.
pub fn text_in(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).into_owned()
}

/// # Safety
/// `text` must be null or point to a C string.
pub unsafe fn text_at(text: *const c_char) -> Option<String> {
    // SAFETY: not null, so a C string by the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Declares C functions that return a status, as methods of `$owner` that return a `Result`.
///
/// `$owner` has the fields `library` and `$field`, and the method `describe`. Each symbol is
/// resolved at its first call, so an old driver fails only the calls that it lacks.
macro_rules! functions {
    ($owner:ident.$field:ident: $table:ident {
        $(fn $name:ident($($argument:ident: $type:ty),* $(,)?);)+
    }) => {
        #[derive(Default)]
        #[allow(non_snake_case, clippy::type_complexity, clippy::struct_field_names)]
        pub(super) struct $table {
            $($name: std::sync::OnceLock<Option<unsafe extern "C" fn($($type),*) -> u32>>,)+
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $owner {$(
            unsafe fn $name(&self, $($argument: $type),*)
                -> std::result::Result<(), $crate::driver::DriverError>
            {
                let call = stringify!($name);
                // SAFETY: the declaration follows the vendor's header.
                let resolve = || unsafe { self.library.function(call) };
                let Some(function) = *self.$field.$name.get_or_init(resolve) else {
                    return Err($crate::driver::DriverError::NoSymbol(call));
                };
                // SAFETY: the caller keeps to the C function's contract.
                match unsafe { function($($argument),*) } {
                    0 => Ok(()),
                    code => {
                        let (name, meaning) = self.describe(code);
                        let status = $crate::model::Status { code, name };
                        Err($crate::driver::DriverError::Failed { call, status, meaning })
                    }
                }
            }
        )+}
    };
}
pub(super) use functions;

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_differs_from_a_broken_one() {
        let missing = Library::open(Path::new("libgpucompat-absent.so.1"));
        assert!(matches!(missing, Err(OpenError::NotFound(_))));
        let empty = tempfile::NamedTempFile::new().unwrap();
        let broken = Library::open(empty.path());
        assert!(matches!(broken, Err(OpenError::Unloadable(why)) if why.contains("too short")));
        let of_a_dependency = "libm.so.9: cannot open shared object file: No such file";
        assert!(!is_missing(Path::new("libcuda.so.1"), of_a_dependency));
    }
}

//! Operating system calls that the standard library lacks, and helpers for ending a child process.
//! `platform` has a Unix and a Windows version with the same functions.

use std::{
    path::PathBuf,
    process::{Child, ExitStatus},
    time::{Duration, Instant},
};

pub use platform::*;

use crate::model::Os;

pub const THIS: Os = if cfg!(target_os = "linux") {
    Os::Linux
} else if cfg!(windows) {
    Os::Windows
} else if cfg!(target_os = "macos") {
    Os::Macos
} else {
    Os::Unknown
};

/// The version of the glibc that this process runs on.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn glibc() -> Option<crate::model::Release> {
    // SAFETY: the function takes nothing, and returns a constant C string that is never freed.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    version.to_str().ok()?.parse().ok()
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn glibc() -> Option<crate::model::Release> {
    None
}

/// Where Windows keeps driver libraries. NVIDIA's own Python binding also finds it by `WINDIR`.
pub fn system_folder() -> PathBuf {
    let named = ["WINDIR", "SystemRoot"].into_iter().filter_map(std::env::var_os);
    let windows = named.map(PathBuf::from).find(|folder| folder.is_absolute());
    windows.unwrap_or_else(|| r"C:\Windows".into()).join("System32")
}

/// The name of a Mac's chip, such as "Apple M2 Pro".
#[cfg(target_os = "macos")]
pub fn chip_name() -> Option<String> {
    let mut name = [0_u8; 128];
    let (key, mut size) = (c"machdep.cpu.brand_string", name.len());
    // SAFETY: the key is a C string, the buffer has the stated size, and nothing is set.
    let status = unsafe {
        let buffer = name.as_mut_ptr().cast();
        libc::sysctlbyname(key.as_ptr(), buffer, &raw mut size, std::ptr::null_mut(), 0)
    };
    (status == 0).then(|| super::library::text_in(&name))
}

#[cfg(not(target_os = "macos"))]
pub fn chip_name() -> Option<String> {
    None
}

/// Whether Linux says that this process was forked and has not started a program since.
pub(super) fn is_forked() -> bool {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let flags = stat.rsplit(") ").next().and_then(|fields| fields.split(' ').nth(6));
    flags.and_then(|flags| flags.parse().ok()).is_some_and(|n: u64| n & FORKED_WITHOUT_EXEC != 0)
}

/// Waits up to a second for a child to exit. A process that is stuck in a driver may never exit.
pub fn wait_briefly(child: &mut Child) -> Option<ExitStatus> {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(1) {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        std::thread::sleep(Duration::from_micros(100) + started.elapsed() / 8);
    }
    None
}

/// Kills a child, and abandons it if it will not die.
pub fn end_child(child: &mut Child) {
    // If `try_wait` fails, something else reaped the child, and its id may now belong to another
    // process.
    if matches!(child.try_wait(), Ok(None)) && child.kill().is_ok() {
        wait_briefly(child);
    }
}

/// Kills a running child that leads its own process group, and every process in that group.
pub fn end_group(child: &mut Child) {
    #[cfg(unix)]
    if let (Ok(None), Ok(group)) = (child.try_wait(), libc::pid_t::try_from(child.id())) {
        // SAFETY: the call takes no pointer. The child is not reaped, so the id is still its own.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
    end_child(child);
}

#[cfg(unix)]
mod platform {
    use std::{
        ffi::{CStr, CString, OsStr, c_void},
        os::unix::ffi::OsStrExt,
        path::{Path, PathBuf},
    };

    /// The real path of the library that is mapped at `address`.
    pub(in crate::driver) fn file_at(address: *const c_void) -> Option<PathBuf> {
        // SAFETY: zeros are a valid `Dl_info`; `dladdr` only compares the address, and the name
        // that it returns lives as long as the library.
        let name = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address, &raw mut info) == 0 || info.dli_fname.is_null() {
                return None;
            }
            CStr::from_ptr(info.dli_fname)
        };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        Some(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    /// The path of the DLL with this name, if this process has loaded one.
    pub fn loaded_dll(_name: &str) -> Option<PathBuf> {
        None
    }

    /// Returns when the other end of standard input closes.
    pub fn wait_for_end_of_input() {
        let _ = std::io::Read::read_exact(&mut std::io::stdin(), &mut [0]);
    }

    /// True if this process may read and write `path`. The file is not opened, since opening a
    /// GPU's device node wakes the GPU and can block.
    pub fn may_read_and_write(path: &Path) -> bool {
        CString::new(path.as_os_str().as_bytes())
            // SAFETY: a C string that outlives the call.
            .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0)
    }

    /// Registers `handler` to run in the child of each later fork.
    pub(in crate::driver) fn after_fork(handler: extern "C" fn()) {
        // SAFETY: the handler is a function of this library, which Python never unloads.
        unsafe { libc::pthread_atfork(None, None, Some(handler)) };
    }

    /// Keeps a crash of this process from leaving a core file.
    pub fn crash_quietly() {
        let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: a valid limit that outlives the call.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &raw const none) };
    }

    /// Ends this process without the exit handlers, in which a driver may hang.
    pub fn exit_at_once() -> ! {
        // SAFETY: always allowed.
        unsafe { libc::_exit(0) }
    }
}

#[cfg(windows)]
mod platform {
    use std::{
        ffi::{OsString, c_void},
        os::windows::{ffi::OsStringExt, io::AsRawHandle},
        path::{Path, PathBuf},
        ptr::null_mut,
        time::Duration,
    };

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut isize) -> i32;
        fn GetModuleFileNameW(module: isize, name: *mut u16, capacity: u32) -> u32;
        fn PeekNamedPipe(
            pipe: *mut c_void,
            buffer: *mut u8,
            capacity: u32,
            read: *mut u32,
            available: *mut u32,
            left: *mut u32,
        ) -> i32;
        safe fn SetErrorMode(mode: u32) -> u32;
        safe fn GetCurrentProcess() -> isize;
        fn TerminateProcess(process: isize, status: u32) -> i32;
    }

    /// The path of the library that is mapped at `address`.
    pub(in crate::driver) fn file_at(address: *const c_void) -> Option<PathBuf> {
        const FROM_ADDRESS_UNCOUNTED: u32 = 0x4 | 0x2;
        const LONGEST_PATH: u32 = 32768;
        let (mut module, mut name) = (0, vec![0; LONGEST_PATH as usize]);
        // SAFETY: the address is only compared, and the buffer has the stated capacity.
        let length = unsafe {
            if GetModuleHandleExW(FROM_ADDRESS_UNCOUNTED, address, &raw mut module) == 0 {
                return None;
            }
            GetModuleFileNameW(module, name.as_mut_ptr(), LONGEST_PATH)
        };
        (length > 0).then(|| OsString::from_wide(&name[..length as usize]).into())
    }

    /// The path of the DLL with this name, if this process has loaded one.
    pub fn loaded_dll(name: &str) -> Option<PathBuf> {
        let library = libloading::os::windows::Library::open_already_loaded(name).ok()?;
        file_at(library.into_raw() as *const c_void)
    }

    /// Returns when the other end of standard input closes. It polls, because a waiting read would
    /// block each DLL that looks at the standard handles as it loads.
    pub fn wait_for_end_of_input() {
        let pipe = std::io::stdin().as_raw_handle();
        // SAFETY: the handle is this process's, and every output is optional.
        while unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), null_mut(), null_mut()) } != 0
        {
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn may_read_and_write(path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| !metadata.permissions().readonly())
    }

    pub(in crate::driver) fn after_fork(_handler: extern "C" fn()) {}

    /// Keeps a crash of this process from opening a dialog box.
    pub fn crash_quietly() {
        const NO_CRITICAL_ERROR_OR_FAULT_BOX: u32 = 0x1 | 0x2;
        SetErrorMode(NO_CRITICAL_ERROR_OR_FAULT_BOX);
    }

    /// Ends this process without the exit handlers, in which a driver may hang.
    pub fn exit_at_once() -> ! {
        // SAFETY: a process may always end itself.
        unsafe { TerminateProcess(GetCurrentProcess(), 0) };
        std::process::abort()
    }
}

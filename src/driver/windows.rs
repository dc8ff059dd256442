//! Asks Windows for its PCI devices, and for the programs that started this one.

/// A device as Device Manager knows it.
#[derive(Debug, Default)]
pub struct PciDevice {
    /// Its hardware and compatible ids, such as `PCI\VEN_10DE&DEV_2684` and `PCI\CC_0300`.
    pub ids: Vec<String>,
    /// The kernel driver that is bound to it, such as `nvlddmkm`.
    pub service: Option<String>,
    pub bus: Option<u32>,
    /// The device's number in the upper half, and its function in the lower.
    pub address: Option<u32>,
}

/// The devices that are plugged in. Empty if Windows does not say.
pub fn pci_devices() -> Vec<PciDevice> {
    #[cfg(windows)]
    return devices::list().unwrap_or_default();
    #[cfg(not(windows))]
    Vec::new()
}

/// The file names of this process's parent, of its parent, and so on.
pub fn ancestors() -> Vec<String> {
    #[cfg(windows)]
    return processes::ancestors();
    #[cfg(not(windows))]
    Vec::new()
}

#[cfg(windows)]
const INVALID_HANDLE: isize = -1;

/// The texts in a buffer of UTF-16, each of which ends with a NUL.
#[cfg(windows)]
fn texts_in(buffer: &[u16]) -> impl Iterator<Item = String> {
    buffer.split(|&unit| unit == 0).take_while(|it| !it.is_empty()).map(String::from_utf16_lossy)
}

#[cfg(windows)]
mod devices {
    use std::ptr::{null, null_mut};

    use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};

    use super::{INVALID_HANDLE, PciDevice, texts_in};

    const PRESENT_OF_ALL_CLASSES: u32 = 0x2 | 0x4;
    const HARDWARE_IDS: u32 = 0x1;
    const COMPATIBLE_IDS: u32 = 0x2;
    const SERVICE: u32 = 0x4;
    const BUS_NUMBER: u32 = 0x15;
    const ADDRESS: u32 = 0x1c;
    const LONGEST_PROPERTY: u32 = 2048;

    /// `SP_DEVINFO_DATA`.
    #[repr(C)]
    #[derive(Default)]
    struct Entry {
        size: u32,
        class: [u32; 4],
        instance: u32,
        reserved: usize,
    }

    type Open = unsafe extern "system" fn(*const u8, *const u16, isize, u32) -> isize;
    type Next = unsafe extern "system" fn(isize, u32, *mut Entry) -> i32;
    type Read = unsafe extern "system" fn(
        isize,
        *const Entry,
        u32,
        *mut u32,
        *mut u16,
        u32,
        *mut u32,
    ) -> i32;
    type Close = unsafe extern "system" fn(isize) -> i32;

    /// The library is loaded here, and not linked, so that the probe's children start without it.
    pub fn list() -> Option<Vec<PciDevice>> {
        // SAFETY: the library is Windows' own.
        let library =
            unsafe { Library::load_with_flags("setupapi.dll", LOAD_LIBRARY_SEARCH_SYSTEM32) }
                .ok()?;
        // SAFETY: the types follow setupapi.h, and the library outlives their uses.
        let (open, next, read, close) = unsafe {
            (
                library.get::<Open>("SetupDiGetClassDevsW").ok()?,
                library.get::<Next>("SetupDiEnumDeviceInfo").ok()?,
                library.get::<Read>("SetupDiGetDeviceRegistryPropertyW").ok()?,
                library.get::<Close>("SetupDiDestroyDeviceInfoList").ok()?,
            )
        };
        let mut entry = Entry { size: size_of::<Entry>().try_into().ok()?, ..Entry::default() };
        let bus: Vec<_> = "PCI\0".encode_utf16().collect();
        // SAFETY: the name ends with a NUL, and the class and the window are optional.
        let set = unsafe { open(null(), bus.as_ptr(), 0, PRESENT_OF_ALL_CLASSES) };
        if set == INVALID_HANDLE {
            return None;
        }
        let mut devices = Vec::new();
        for index in 0.. {
            // SAFETY: the set is open, and the entry states its own size.
            if unsafe { next(set, index, &raw mut entry) } == 0 {
                break;
            }
            let property = |key| {
                let mut buffer = vec![0; LONGEST_PROPERTY as usize];
                let (start, bytes) = (buffer.as_mut_ptr(), LONGEST_PROPERTY * 2);
                // SAFETY: the entry is of this set, and the buffer has the stated size.
                let status = unsafe {
                    read(set, &raw const entry, key, null_mut(), start, bytes, null_mut())
                };
                (status != 0).then_some(buffer)
            };
            let texts = |key| texts_in(&property(key).unwrap_or_default()).collect::<Vec<_>>();
            let number = |key| property(key).map(|it| u32::from(it[1]) << 16 | u32::from(it[0]));
            devices.push(PciDevice {
                ids: [texts(HARDWARE_IDS), texts(COMPATIBLE_IDS)].concat(),
                service: texts(SERVICE).pop(),
                bus: number(BUS_NUMBER),
                address: number(ADDRESS),
            });
        }
        // SAFETY: the set is open, and is not used again.
        unsafe { close(set) };
        Some(devices)
    }
}

#[cfg(windows)]
mod processes {
    use std::collections::HashMap;

    use super::{INVALID_HANDLE, texts_in};

    const ALL_PROCESSES: u32 = 0x2;

    /// `PROCESSENTRY32W`.
    #[repr(C)]
    struct Entry {
        size: u32,
        usage: u32,
        id: u32,
        heap: usize,
        module: u32,
        threads: u32,
        parent: u32,
        priority: i32,
        flags: u32,
        name: [u16; 260],
    }

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn CreateToolhelp32Snapshot(flags: u32, process: u32) -> isize;
        fn Process32FirstW(snapshot: isize, entry: *mut Entry) -> i32;
        fn Process32NextW(snapshot: isize, entry: *mut Entry) -> i32;
        fn CloseHandle(handle: isize) -> i32;
    }

    /// Each process's parent and file name, by its id.
    fn all() -> HashMap<u32, (u32, String)> {
        let (snapshot, mut found) = (CreateToolhelp32Snapshot(ALL_PROCESSES, 0), HashMap::new());
        if snapshot == INVALID_HANDLE {
            return found;
        }
        // SAFETY: zeros are a valid entry, which then states its own size. The snapshot is open
        // until the last call.
        unsafe {
            let mut entry: Entry = std::mem::zeroed();
            entry.size = size_of::<Entry>().try_into().unwrap_or_default();
            let mut status = Process32FirstW(snapshot, &raw mut entry);
            while status != 0 {
                let name = texts_in(&entry.name).next().unwrap_or_default();
                found.insert(entry.id, (entry.parent, name));
                status = Process32NextW(snapshot, &raw mut entry);
            }
            CloseHandle(snapshot);
        }
        found
    }

    pub fn ancestors() -> Vec<String> {
        // Windows reuses ids, so the parents can form a circle. Each is taken out as it is met.
        let (mut all, mut id) = (all(), std::process::id());
        let next = || {
            let (parent, name) = all.remove(&id)?;
            id = parent;
            Some(name)
        };
        std::iter::from_fn(next).skip(1).collect()
    }
}

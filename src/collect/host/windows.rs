//! Facts that only Windows has: the GPUs in its list of devices, and the shell in use.

use crate::driver::windows::{self, PciDevice};
use crate::model::{Fact, PciGpu, WindowsShell};

use super::{pci, root::listed};

const SOURCE: &str = "Windows' list of PCI devices";

/// The GPUs that are plugged in, whether or not they have a driver.
pub fn gpus() -> Fact<Vec<PciGpu>> {
    let devices = windows::pci_devices();
    if devices.is_empty() {
        // Some virtual machines have no PCI bus, and still share the host's GPU.
        return Fact::unknown(format!("{SOURCE} is empty"));
    }
    listed(devices.iter().filter_map(gpu).collect(), SOURCE)
}

fn gpu(device: &PciDevice) -> Option<PciGpu> {
    let number = |key: &str| {
        let mut parts = device.ids.iter().flat_map(|id| id.split(['\\', '&']));
        u16::from_str_radix(parts.find_map(|part| part.strip_prefix(key))?.get(..4)?, 16).ok()
    };
    let bus_id = device
        .bus
        .zip(device.address)
        .map(|(bus, address)| format!("0000:{bus:02x}:{:02x}.{}", address >> 16, address & 0xffff));
    Some(PciGpu {
        vendor: pci::gpu_vendor(number("VEN_")?.into(), number("CC_")?.into())?,
        device_id: number("DEV_")?,
        bus_id: bus_id.unwrap_or_else(|| "?".to_owned()),
        driver: device.service.clone(),
    })
}

/// The shell that started this process, directly or through launchers.
pub fn shell() -> Option<WindowsShell> {
    nearest_shell(&windows::ancestors())
}

fn nearest_shell(ancestors: &[String]) -> Option<WindowsShell> {
    ancestors.iter().find_map(|name| match name.to_ascii_lowercase().as_str() {
        "cmd.exe" => Some(WindowsShell::Cmd),
        "powershell.exe" | "pwsh.exe" => Some(WindowsShell::PowerShell),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Vendor;

    #[test]
    fn a_card_is_told_from_its_audio_function() {
        let device = |class: &str| PciDevice {
            ids: vec![r"PCI\VEN_10DE&DEV_2684&SUBSYS_889D1043".into(), format!(r"PCI\CC_{class}")],
            service: Some("BasicDisplay".into()),
            bus: Some(0x3b),
            address: Some(0x1_0002),
        };
        let found = gpu(&device("030000")).unwrap();
        assert_eq!((found.vendor, found.device_id), (Vendor::Nvidia, 0x2684));
        assert_eq!(found.bus_id, "0000:3b:01.2");
        assert_eq!(gpu(&device("0403")), None);
    }

    #[test]
    fn the_nearest_shell_counts() {
        let of = |names: &str| nearest_shell(&names.split(' ').map(Into::into).collect::<Vec<_>>());
        assert_eq!(of("python.exe gpucompat.exe CMD.EXE pwsh.exe"), Some(WindowsShell::Cmd));
        assert_eq!(of("uv.exe pwsh.exe cmd.exe"), Some(WindowsShell::PowerShell));
        assert_eq!(of("explorer.exe"), None);
    }
}

//! Lists each `PciGpu` on the PCI bus. These are visible whether or not a driver is installed.

use super::root::{Root, listed};
use crate::model::{Fact, PciGpu, Vendor};

pub const DEVICES: &str = "/sys/bus/pci/devices";

pub fn gpus(root: Root<'_>) -> Fact<Vec<PciGpu>> {
    let names = root.names(DEVICES);
    if names.is_empty() {
        // Sandboxes show an empty bus even when they pass a GPU through.
        return Fact::unknown(format!("{DEVICES} lists nothing"));
    }
    listed(names.into_iter().filter_map(|name| gpu(root, name)).collect(), DEVICES)
}

fn gpu(root: Root<'_>, bus_id: String) -> Option<PciGpu> {
    let number = |file| number(root, &bus_id, file);
    let vendor = gpu_vendor(number("vendor")?, number("class")? >> 8)?;
    let driver = driver(root, &bus_id);
    let device_id = number("device")?.try_into().ok()?;
    Some(PciGpu { vendor, device_id, bus_id, driver })
}

/// The vendor of a device with this vendor id and class, if it is NVIDIA's or AMD's GPU.
pub fn gpu_vendor(id: u32, class: u32) -> Option<Vendor> {
    // VGA and 3D controllers; Instinct cards are "other display" or "processing accelerator".
    match (id, class) {
        (0x10de, 0x300 | 0x302) => Some(Vendor::Nvidia),
        (0x1002, 0x300 | 0x302 | 0x380 | 0x1200) => Some(Vendor::Amd),
        _ => None,
    }
}

/// The number in one of a device's files, such as `vendor`.
pub fn number(root: Root<'_>, bus_id: &str, file: &str) -> Option<u32> {
    let text = root.text(&format!("{DEVICES}/{bus_id}/{file}"))?;
    u32::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
}

/// The kernel driver that is bound to a device.
pub fn driver(root: Root<'_>, bus_id: &str) -> Option<String> {
    let link = root.path(&format!("{DEVICES}/{bus_id}/driver")).read_link().ok()?;
    Some(link.file_name()?.to_str()?.to_owned())
}

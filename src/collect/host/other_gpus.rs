//! Finds Intel's GPUs and Apple silicon, so that a report can say that they are not judged.

use super::{pci, root::Root};
use crate::model::{Maker, OtherGpu};
use crate::tables::products;

pub fn apple_silicon() -> OtherGpu {
    OtherGpu { maker: Maker::Apple, name: "Apple silicon".to_owned(), integrated: true }
}

/// `chip` is the processor's name. An Intel build of Python also runs on Apple silicon.
pub fn on_macos(chip: Option<String>, cpu: &str) -> Option<OtherGpu> {
    match chip {
        Some(name) if name.starts_with("Apple ") => Some(OtherGpu { name, ..apple_silicon() }),
        _ => (cpu == "aarch64").then(apple_silicon),
    }
}

pub fn on_linux(root: Root<'_>) -> Vec<OtherGpu> {
    let board = root.text("/proc/device-tree/compatible").unwrap_or_default();
    let apple = board.contains("apple,arm-platform").then(apple_silicon);
    root.names(pci::DEVICES).iter().filter_map(|bus_id| intel(root, bus_id)).chain(apple).collect()
}

fn intel(root: Root<'_>, bus_id: &str) -> Option<OtherGpu> {
    let number = |file| pci::number(root, bus_id, file);
    if number("vendor")? != 0x8086 || number("class")? >> 16 != 0x03 {
        return None;
    }
    let id = format!("{:04x}", number("device")?);
    let card = products::discrete_intel_gpu(&id);
    // A card newer than our table sits behind a bridge and uses the xe driver. The address alone
    // does not tell, since a virtual machine may put an integrated GPU anywhere.
    let is_new_card =
        !bus_id.starts_with("0000:00:") && pci::driver(root, bus_id).as_deref() == Some("xe");
    Some(OtherGpu {
        maker: Maker::Intel,
        name: card.map_or_else(|| format!("Intel GPU {id}"), str::to_owned),
        integrated: card.is_none() && !is_new_card,
    })
}

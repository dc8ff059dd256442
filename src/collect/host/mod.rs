//! Facts about this machine from files and environment variables. No driver is loaded.
//!
//! [`collect`] fills in a `Machine` from one reader for each source. The readers take paths from a
//! [`Root`], which tests point at a temporary folder, and variables from [`Variables`].

mod kernel_module;
mod kfd;
mod nodes;
pub mod nvcc;
mod other_gpus;
mod pci;
mod root;
mod settings;
mod variables;
mod windows;

use std::path::Path;

use root::Root;
pub use variables::Variables;
pub use windows::shell as windows_shell;

use crate::{
    driver::os,
    model::{Fact, Machine, Os, Setting},
};

/// The facts about this machine that need no driver.
pub fn collect(variables: &Variables) -> Machine {
    let mut machine = Machine::default();
    machine.host.os = os::THIS;
    std::env::consts::ARCH.clone_into(&mut machine.host.cpu);
    machine.host.glibc = os::glibc();
    machine.host.variables = variables.listed();
    machine.host.late_library_path = variables.late_library_path();
    machine.host.nvcc = nvcc::find(variables);
    if os::THIS == Os::Linux {
        read_linux_files(Root(Path::new("/")), variables, &mut machine);
    }
    if os::THIS == Os::Windows {
        machine.host.pci = windows::gpus();
    }
    if os::THIS == Os::Macos {
        machine.host.other_gpus.extend(other_gpus::on_macos(os::chip_name(), &machine.host.cpu));
    }
    machine
}

fn read_linux_files(root: Root<'_>, variables: &Variables, machine: &mut Machine) {
    machine.host.settings = settings::detect(root, variables);
    machine.host.jetson_linux = settings::jetson_linux(root);
    if machine.host.is(Setting::Wsl) {
        let why = "under WSL, the GPU and its kernel driver belong to Windows";
        machine.host.pci = Fact::unknown(why);
        machine.nvidia.kernel_module = Fact::unknown(why);
        machine.amd.stack.attached = Fact::unknown(why);
        machine.nvidia.stack.nodes = nodes::wsl(root);
        machine.amd.stack.nodes = nodes::wsl(root);
        return;
    }
    let topology = kfd::read(root);
    machine.host.pci = pci::gpus(root);
    machine.host.other_gpus = other_gpus::on_linux(root);
    machine.nvidia.kernel_module = kernel_module::read(root);
    machine.nvidia.stack.nodes = nodes::nvidia(root);
    machine.amd.stack.nodes = nodes::amd(root, &topology.render_minors);
    machine.amd.stack.attached = topology.gpus;
}

#[cfg(all(test, unix))]
mod tests;

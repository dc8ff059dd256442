//! Tests of the host readers, on small folder trees that imitate `/proc`, `/sys` and `/dev`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::model::{Toolkit, Vendor};

fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = Root(root.path()).path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    root
}

fn variables(now: &[(&str, &str)], at_start: &str) -> Variables {
    let now = now.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Variables::new(now.collect(), at_start.as_bytes())
}

fn read(root: &TempDir) -> Machine {
    let mut machine = Machine::default();
    read_linux_files(Root(root.path()), &variables(&[], ""), &mut machine);
    machine
}

#[test]
fn pci_keeps_the_gpus_of_the_two_vendors() {
    let root = tree(&[]);
    assert!(read(&root).host.pci.is_unknown());
    let add = |address: &str, [vendor, class, device]: [&str; 3]| {
        let folder = root.path().join("sys/bus/pci/devices").join(address);
        fs::create_dir_all(&folder).unwrap();
        for (name, value) in [("vendor", vendor), ("class", class), ("device", device)] {
            fs::write(folder.join(name), format!("0x{value}\n")).unwrap();
        }
        folder
    };
    add("0000:00:02.0", ["8086", "030000", "46a6"]);
    add("0000:3b:00.1", ["10de", "040300", "1aef"]);
    add("0000:c1:00.0", ["10de", "068000", "1af1"]);
    assert!(read(&root).host.pci.is_absent());

    let a100 = add("0000:3b:00.0", ["10de", "030200", "20b0"]);
    symlink("../../../bus/pci/drivers/nouveau", a100.join("driver")).unwrap();
    add("0000:5e:00.0", ["1002", "120000", "74a1"]);
    let pci = read(&root).host.pci;
    let found: Vec<_> =
        pci.items().iter().map(|gpu| (gpu.vendor, gpu.device_id, gpu.driver.as_deref())).collect();
    assert_eq!(found, [(Vendor::Nvidia, 0x20b0, Some("nouveau")), (Vendor::Amd, 0x74a1, None)]);
}

#[test]
fn intel_gpus_are_told_apart_from_integrated_ones() {
    let found = |address: &str, class: &str, device: &str, driver: &str| {
        let folder = format!("/sys/bus/pci/devices/{address}");
        let root = tree(&[
            (&format!("{folder}/vendor"), "0x8086"),
            (&format!("{folder}/class"), class),
            (&format!("{folder}/device"), device),
        ]);
        symlink(driver, Root(root.path()).path(&folder).join("driver")).unwrap();
        read(&root).host.other_gpus.pop().map(|gpu| (gpu.name, gpu.integrated))
    };
    let gpu = |name: &str, integrated| Some((name.to_owned(), integrated));
    assert_eq!(found("0000:03:00.0", "0x030000", "0x56a0", "i915"), gpu("Intel Arc A770", false));
    assert_eq!(found("0000:00:02.0", "0x030000", "0xe20b", "xe"), gpu("Intel Arc B580", false));
    assert_eq!(found("0000:00:02.0", "0x030000", "0x64a0", "xe"), gpu("Intel GPU 64a0", true));
    assert_eq!(found("0000:01:00.0", "0x030000", "0x46a6", "i915"), gpu("Intel GPU 46a6", true));
    assert_eq!(found("0000:03:00.0", "0x038000", "0xfff0", "xe"), gpu("Intel GPU fff0", false));
    assert_eq!(found("0000:04:00.0", "0x040300", "0x4f90", "snd_hda_intel"), None);
}

#[test]
fn a_macs_chip_is_named_whatever_python_was_built_for() {
    let name =
        |chip: Option<&str>, cpu| Some(other_gpus::on_macos(chip.map(Into::into), cpu)?.name);
    assert_eq!(name(Some("Apple M2 Pro"), "x86_64").unwrap(), "Apple M2 Pro");
    assert_eq!(name(None, "aarch64").unwrap(), "Apple silicon");
    assert_eq!(name(Some("Intel(R) Core(TM) i9"), "x86_64"), None);
}

#[test]
fn a_jetson_is_told_from_an_arm_server() {
    let orin = read(&tree(&[("/etc/nv_tegra_release", "# R36 (release), REVISION: 4.7")])).host;
    assert_eq!((orin.is(Setting::Jetson), orin.jetson_linux), (true, Some(36)));
    let grace = read(&tree(&[("/proc/device-tree/compatible", "nvidia,tegra241\0")])).host;
    assert_eq!((grace.is(Setting::Jetson), grace.jetson_linux), (false, None));
}

#[test]
fn apple_silicon_is_seen_under_linux() {
    let root = tree(&[("/proc/device-tree/compatible", "apple,j314s\0apple,arm-platform\0")]);
    assert_eq!(read(&root).host.other_gpus, [other_gpus::apple_silicon()]);
}

#[test]
fn both_kernel_modules_tell_their_release() {
    let module = |files: &[(&str, &str)]| {
        let fact = read(&tree(files)).nvidia.kernel_module;
        fact.value().map(|module| (module.release.to_string(), module.open))
    };
    let banner = "/proc/driver/nvidia/version";
    let open = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.82.07  Release Build";
    let closed = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.135  Wed Nov 13 2024\r\n\
                  GCC version:  gcc version 12.2.0";
    assert_eq!(module(&[(banner, open)]), Some(("580.82.07".into(), true)));
    assert_eq!(module(&[(banner, closed)]), Some(("550.135".into(), false)));
    let sysfs =
        [("/sys/module/nvidia/version", "535.54.03\n"), ("/sys/module/nvidia/taint", "POE")];
    assert_eq!(module(&sysfs), Some(("535.54.03".into(), false)));
    assert!(read(&tree(&[(banner, "NVRM version: 2024")])).nvidia.kernel_module.is_unknown());
    assert!(read(&tree(&[])).nvidia.kernel_module.is_absent());
}

#[test]
fn the_topology_gives_targets_in_node_order_and_their_render_nodes() {
    let node = |number| format!("/sys/class/kfd/kfd/topology/nodes/{number}/properties");
    let root = tree(&[
        (&node(0), "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n"),
        (&node(10), "simd_count 4\ngfx_target_version 100306\ndrm_render_minor 130\n"),
        (
            &node(2),
            "simd_count 440\ngfx_target_version 90010\nwave_front_size 64\nlocation_id 49408\n\
             domain 0\ndrm_render_minor 129\n",
        ),
        ("/sys/class/kfd/kfd/topology/nodes/2/mem_banks/0/properties", "size_in_bytes 68702699520"),
        ("/dev/kfd", ""),
        ("/dev/dri/renderD128", ""),
        ("/dev/dri/renderD129", ""),
    ]);
    let group = root.path().metadata().unwrap().gid();
    fs::create_dir(root.path().join("etc")).unwrap();
    fs::write(root.path().join("etc/group"), format!("video:x:44444:\nrender:x:{group}:me\n"))
        .unwrap();

    let stack = read(&root).amd.stack;
    let [mi250, raphael] = stack.attached.items() else { panic!("{stack:?}") };
    assert_eq!((mi250.arch.to_string().as_str(), mi250.warp_size), ("gfx90a", 64));
    assert_eq!(mi250.bus_id.as_deref(), Some("0000:c1:00.0"));
    assert_eq!(mi250.memory, Some(68_702_699_520));
    assert_eq!((raphael.arch.to_string().as_str(), raphael.integrated), ("gfx1036", true));
    let paths: Vec<_> = stack.nodes.items().iter().map(|node| node.path.as_str()).collect();
    assert_eq!(paths, ["/dev/kfd", "/dev/dri/renderD129"]);
    assert_eq!(stack.nodes.items()[0].group.as_deref(), Some("render"));
}

#[test]
fn nvidia_nodes_need_not_start_at_zero() {
    let names = ["/dev/nvidiactl", "/dev/nvidia3", "/dev/nvidia-modeset"];
    let nodes = read(&tree(&names.map(|name| (name, "")))).nvidia.stack.nodes;
    assert_eq!(nodes.items().iter().map(|node| &node.path).collect::<Vec<_>>(), names[..2]);
    assert!(read(&tree(&[])).nvidia.stack.nodes.is_absent());
}

#[test]
fn settings_come_from_files_and_variables() {
    let detect = |files: &[(&str, &str)], now: &[(&str, &str)]| {
        settings::detect(Root(tree(files).path()), &variables(now, ""))
    };
    assert_eq!(detect(&[("/proc/sys/kernel/osrelease", "6.8.0-generic")], &[]), []);
    let colab = detect(&[("/.dockerenv", "")], &[("COLAB_RELEASE_TAG", "release")]);
    assert_eq!(colab, [Setting::Container, Setting::Colab]);
    let kaggle = [("COLAB_RELEASE_TAG", "release"), ("KAGGLE_KERNEL_RUN_TYPE", "Interactive")];
    assert_eq!(detect(&[], &kaggle), [Setting::Kaggle]);
    let with_account = [("COLAB_RELEASE_TAG", "release"), ("KAGGLE_USERNAME", "me")];
    assert_eq!(detect(&[("/kaggle/input/data", "")], &with_account), [Setting::Colab]);
    assert_eq!(detect(&[], &[("APPTAINER_CACHEDIR", "/scratch")]), []);
    let apptainer = detect(&[], &[("APPTAINER_CONTAINER", "/torch.sif")]);
    assert_eq!(apptainer, [Setting::Container, Setting::Apptainer]);
    let orin = [("/proc/device-tree/compatible", "nvidia,p3701-0000\0nvidia,tegra234\0")];
    assert_eq!(detect(&orin, &[("SLURM_JOB_ID", "7")]), [Setting::Jetson, Setting::Slurm]);
}

#[test]
fn under_wsl_missing_linux_files_prove_nothing() {
    let kernel = ("/proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2");
    let machine = read(&tree(&[kernel, ("/dev/dxg", "")]));
    assert!(machine.host.is(Setting::Wsl));
    assert!(machine.nvidia.kernel_module.is_unknown() && machine.host.pci.is_unknown());
    assert_eq!(machine.amd.stack.nodes.items()[0].path, "/dev/dxg");
}

#[test]
fn only_listed_variables_are_recorded() {
    let now = [("HF_TOKEN", "x"), ("HSA_OVERRIDE_GFX_VERSION_2", "11.0.0"), ("HSA_XNACK", "")];
    let names: Vec<_> = variables(&now, "").listed().into_keys().collect();
    assert_eq!(names, ["HSA_OVERRIDE_GFX_VERSION_2", "HSA_XNACK"]);
}

#[test]
fn the_library_path_is_the_one_from_the_start_unless_that_was_overwritten() {
    let now = [("LD_LIBRARY_PATH", "/late")];
    let changed = variables(&now, "A=1\0LD_LIBRARY_PATH=/early\0");
    assert_eq!(changed.library_path(), Some("/early"));
    assert_eq!(changed.late_library_path().as_deref(), Some("/late"));
    let added: Vec<_> = variables(&now, "A=1\0").changed_since_start().map(|(n, _)| n).collect();
    assert_eq!(added, ["LD_LIBRARY_PATH"]);
    let retitled = variables(&now, "ray::IDLE\0\0\0");
    assert_eq!((retitled.library_path(), retitled.late_library_path()), (Some("/late"), None));
}

#[test]
fn nvcc_is_run_only_when_no_file_tells_its_version() {
    let script = "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'";
    let version = |record: (&str, &str)| {
        let root = tree(&[("/nvidia/cu13/bin/nvcc", script), record]);
        let path = root.path().join("nvidia/cu13/bin");
        nvcc::find(&variables(&[("PATH", path.to_str().unwrap())], "")).value().copied()
    };
    let json = r#"{"cuda": {"version": "12.4.1"}, "cuda_nvcc": {"version": "12.4.131"}}"#;
    assert_eq!(version(("/nvidia/cu13/version.json", json)), Some(Toolkit::new(12, 4)));
    let conda = "/nvidia/cu13/conda-meta/cuda-nvcc-tools-12.2.140-hd3aeb46_1.json";
    assert_eq!(version((conda, "")), Some(Toolkit::new(12, 2)));
    let pip = "/nvidia_cuda_nvcc-13.4.92.dist-info/METADATA";
    assert_eq!(version((pip, "")), Some(Toolkit::new(13, 4)));
    assert_eq!(version(("/nvidia/cu13/version.json", "{")), Some(Toolkit::new(11, 8)));
    assert!(nvcc::find(&variables(&[("PATH", "/nowhere")], "")).is_absent());
}

proptest! {
    #![proptest_config(crate::seeded_properties())]

    #[test]
    fn a_target_from_any_version_number_reads_back(version in 0..200_000u32, end in "(\r?\n)?") {
        if let Some(gpu) = kfd::gpu(0, &format!("gfx_target_version\t {version}{end}"), None) {
            prop_assert_eq!(gpu.arch.to_string().parse(), Ok(gpu.arch));
        }
    }

    #[test]
    fn banners_survive_any_text_around_them(before in "[^,N]*", after in ".*") {
        let nvcc = nvcc::parse_banner(&format!("{before}, release 12.2, {after}"));
        prop_assert_eq!(nvcc, Some(Toolkit::new(12, 2)));
        let module = kernel_module::parse_banner(&format!("{before}\nNVRM Module 550.135 {after}"));
        prop_assert_eq!(module.unwrap().release.to_string(), "550.135");
    }
}

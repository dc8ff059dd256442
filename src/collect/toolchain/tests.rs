use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};

use super::{compiler::parse_macros, kit, memory, output::first_error, torch::parse_builder};
use crate::model::{Release, Toolkit, toolchain::Family};

#[test]
fn clang_is_not_taken_for_the_gcc_that_it_imitates() {
    let gcc = "#define __GNUC__ 4\n#define __GNUC_MINOR__ 2\n";
    let clang = format!("{gcc}#define __clang_major__ 18\n#define __clang_minor__ 1\n");
    let found = |macros| parse_macros(macros).map(|it| (it.family, it.version));
    assert_eq!(found(gcc), Some((Family::Gcc, Release::new(4, 2, 0))));
    assert_eq!(found(&clang), Some((Family::Clang, Release::new(18, 1, 0))));
    assert_eq!(found("#define __GNUC_MINOR__ 2"), None);
}

#[test]
fn a_header_whose_check_was_removed_sets_no_limit() {
    let limit = |header| kit::parse_host_limits(header).remove(&Family::Gcc);
    assert_eq!(limit("#if __GNUC__ > 12\r\n\r\n#error too new\r\n"), Some(0..=12));
    assert_eq!(limit("#if __GNUC__ > 12\n//#error too new\n"), None);
}

#[test]
fn visual_cxx_has_both_limits() {
    let limits = kit::parse_host_limits("#if _MSC_VER < 1910 || _MSC_VER >= 1940\n#error\n");
    assert_eq!(limits[&Family::Msvc], 1910..=1939);
}

#[test]
fn hipccs_banner_has_a_build_number() {
    assert_eq!(kit::parse_hip_banner("x\nHIP version: 6.3.42134-a9\n"), Some(Toolkit::new(6, 3)));
}

#[test]
fn the_first_error_loses_its_folder_and_keeps_its_cause() {
    let output = "In file included from a.h:\n/a/b/c.h:9:2: error: too new! The nvcc flag x\n";
    assert_eq!(first_error(output), "c.h:9:2: error: too new!");
    assert_eq!(first_error("\nSegmentation fault\n"), "Segmentation fault");
}

#[test]
fn a_jobs_limit_counts_in_both_versions_of_cgroups() {
    for (groups, file) in [
        ("0::/job/step\n", "sys/fs/cgroup/job/memory.max"),
        ("3:cpu:/x\n4:memory:/job\n", "sys/fs/cgroup/memory/job/memory.limit_in_bytes"),
    ] {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        };
        write("proc/meminfo", "MemTotal:  900 kB\nMemAvailable:     800 kB\n");
        write("proc/self/cgroup", groups);
        write(file, "max\n");
        assert_eq!(memory::free(root.path()), Some(800 << 10));
        write(file, "4096\n");
        assert_eq!(memory::free(root.path()), Some(4096));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn torchs_lists_are_read_whatever_their_layout(
        entries in prop::collection::vec(r"[1-9][0-9]?\.[0-9]a?", 0..8),
        separator in prop::sample::select(&[", ", ",\n    ", ",  # it's new\n", ",\r\n"][..]),
        quote in prop::sample::select(&["'", "\""][..]),
    ) {
        let items: Vec<_> = entries.iter().map(|it| format!("{quote}{it}{quote}")).collect();
        let source = format!("def f():\n    supported_arches = [{}]\n", items.join(separator));
        prop_assert_eq!(parse_builder(&source).architectures, entries);
    }

    #[test]
    fn any_output_gives_an_error_of_one_short_line(output in r"(\PC|\n|/|: error){0,400}") {
        let line = first_error(&output);
        prop_assert!(!line.contains('\n') && line.chars().count() <= 240);
        prop_assert!(kit::parse_codes(&output).len() <= output.len());
        prop_assert!(parse_macros(&output).is_none() && kit::parse_host_limits(&output).is_empty());
    }
}

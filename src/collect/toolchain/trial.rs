//! [`Trial`]: a build of a tiny kernel, with the flags that torch would pass.
//!
//! Compiling torch's headers takes a minute, so the kernel includes only a light one. The others
//! are preprocessed, which finds a missing header and a refused standard in a second.

use std::{collections::BTreeMap, fmt::Write, path::Path, process::Command};

use super::{compiler::program, finder::Finder, output::first_error};
use crate::model::{
    Image, Target, Vendor,
    toolchain::{Compiler, Kit, Site, Stage, StageResult, TrialBuild},
};

const KERNEL: &str = "
#include <cmath>
#include <functional>
#include <memory>
__global__ void scale(float* values) { values[threadIdx.x] *= 2; }
void launch(float* values) { scale<<<1, 32>>>(values); }
";

pub struct Trial<'a> {
    pub finder: Finder<'a>,
    pub site: &'a Site,
    pub kit: &'a Kit,
    pub cxx: &'a Compiler,
    pub standard: Option<u32>,
    pub images: &'a [Image],
    /// The variables of the advised command, which are set on top of the present ones.
    pub variables: &'a BTreeMap<String, String>,
}

impl Trial<'_> {
    pub fn run(&self) -> TrialBuild {
        let folder = match tempfile::Builder::new().prefix("gpucompat-").tempdir() {
            Ok(folder) => folder,
            Err(cause) => {
                let why = format!("there is no temporary folder: {cause}");
                return TrialBuild::from([(Stage::Kernel, StageResult::Unfinished(why))]);
            }
        };
        let mut results = TrialBuild::new();
        let mut passes = |stage, command, source: Option<(&str, String)>| {
            let result = self.run_stage(folder.path(), command, source);
            *results.entry(stage).or_insert(result) == StageResult::Passed
        };
        let name = if self.kit.vendor == Vendor::Nvidia { "kernel.cu" } else { "kernel.hip" };
        if passes(Stage::Kernel, self.compile(), Some((name, self.kernel()))) {
            passes(Stage::Link, self.link(), None);
        }
        let source = |headers: Vec<&str>| Some(("headers.cpp", includes(headers)));
        let math: Vec<_> = self.finder.math_headers().collect();
        if passes(Stage::Headers, self.preprocess(), source(self.headers())) && !math.is_empty() {
            passes(Stage::MathHeaders, self.preprocess(), source(math));
        }
        results
    }

    fn run_stage(
        &self,
        folder: &Path,
        mut command: Command,
        source: Option<(&str, String)>,
    ) -> StageResult {
        if let Some((name, text)) = source {
            if let Err(cause) = std::fs::write(folder.join(name), text) {
                return StageResult::Unfinished(format!("{name} could not be written: {cause}"));
            }
            command.arg(name);
        }
        // A compiler that is killed leaves its temporary files behind.
        command.current_dir(folder).env("TMPDIR", folder).envs(self.variables);
        match self.finder.runner.run(command) {
            Ok(ended) if ended.succeeded => StageResult::Passed,
            Ok(ended) if ended.output.contains("No space left on device") => {
                StageResult::Unfinished("the temporary folder is full".to_owned())
            }
            Ok(ended) => StageResult::Failed(first_error(&ended.output)),
            Err(why) => StageResult::Unfinished(why),
        }
    }

    fn kernel(&self) -> String {
        let half = if self.kit.vendor == Vendor::Nvidia { "cuda_fp16.h" } else { "hip/hip_fp16.h" };
        let of_torch = self.site.torch.as_ref().map(|_| "c10/macros/Macros.h");
        includes([self.finder.runtime_header(), half].into_iter().chain(of_torch)) + KERNEL
    }

    fn headers(&self) -> Vec<&str> {
        let of_torch: &[&str] = match &self.site.torch {
            None => &[],
            Some(_) if self.finder.row.stable_abi => &["Python.h", "torch/csrc/stable/library.h"],
            Some(_) if self.site.python_headers.is_unknown() => &["torch/all.h"],
            Some(_) => &["torch/extension.h"],
        };
        let is_findable = |it: &&str| *it != "Python.h" || !self.site.python_headers.is_unknown();
        of_torch.iter().copied().filter(is_findable).chain([self.finder.runtime_header()]).collect()
    }

    /// The flags that both compilers get.
    fn common_flags(&self) -> Vec<String> {
        let of_torch = self.site.torch.iter().flat_map(|torch| {
            ["include", "include/torch/csrc/api/include"].map(|it| format!("{}/{it}", torch.folder))
        });
        // gcc's own headers break if /usr/include is named.
        let of_kit = (self.kit.root != "/usr").then(|| format!("{}/include", self.kit.root));
        let folders = of_torch.chain(of_kit).chain(self.site.python_headers.value().cloned());
        let abi = self.site.torch.as_ref().and_then(|torch| torch.cxx11_abi);
        (folders.map(|it| format!("-I{it}")))
            .chain(self.standard.map(|it| format!("-std=c++{it}")))
            .chain(abi.map(|it| format!("-D_GLIBCXX_USE_CXX11_ABI={}", u8::from(it))))
            .collect()
    }

    fn compile(&self) -> Command {
        let mut command = Command::new(&self.kit.compiler);
        command.args(["-c", "-o", "kernel.o"]).args(self.common_flags());
        let torch = self.site.torch.iter();
        if self.kit.vendor == Vendor::Amd {
            command.args(torch.flat_map(|it| &it.hipcc_flags)).arg("-fPIC");
            command.args(self.images.iter().map(|it| format!("--offload-arch={}", it.target)));
            return command;
        }
        command.args(torch.flat_map(|it| &it.nvcc_flags)).args(["--compiler-options", "-fPIC"]);
        let host = self.finder.how.host_variable();
        let as_set = || Some(self.finder.variables.first_set(&[host])?.1);
        let host = self.variables.get(host).map(String::as_str).or_else(as_set);
        command.args(host.into_iter().flat_map(|it| ["-ccbin", it]));
        // Each target costs a second, and nvcc's own list already says which it knows.
        if let Some(Target::Sass(target) | Target::Ptx(target)) =
            self.images.last().map(|it| &it.target)
        {
            command.arg(format!("-gencode=arch=compute_{target},code=sm_{target}"));
        }
        command
    }

    fn link(&self) -> Command {
        let mut command = program(&self.cxx.command);
        command.args(["-shared", "kernel.o", "-o", "kernel.so", "-L", &self.kit.library_folder]);
        command.args(self.words_of(&["LDFLAGS"]));
        command.args(self.finder.libraries().map(|it| format!("-l{it}")));
        command
    }

    fn preprocess(&self) -> Command {
        let mut command = program(&self.cxx.command);
        // setuptools and CMake put these before their own flags.
        command.args(self.words_of(&["CFLAGS", "CXXFLAGS", "CPPFLAGS"]));
        command.args(["-E", "-o", "/dev/null"]).args(self.common_flags());
        command.args((self.kit.vendor == Vendor::Amd).then_some("-D__HIP_PLATFORM_AMD__=1"));
        command
    }

    fn words_of(&self, names: &[&str]) -> Vec<&str> {
        let values = names.iter().filter_map(|name| self.finder.variables.get(name));
        values.flat_map(str::split_whitespace).collect()
    }
}

fn includes<'a>(headers: impl IntoIterator<Item = &'a str>) -> String {
    headers.into_iter().fold(String::new(), |mut text, header| {
        let _ = writeln!(text, "#include <{header}>");
        text
    })
}

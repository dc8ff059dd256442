//! The words for a missing compiler or header, which `explain` and `can-build` share.

use crate::assess::faults::ToolkitRange;
use crate::model::{Release, tools::Tool};

pub const CAN_BUILD_HINT: &str = "`gpucompat can-build` says how to get one without root";

pub fn title(tool: Tool) -> &'static str {
    match tool {
        Tool::CCompiler => "a C compiler",
        Tool::CxxCompiler => "a C++ compiler",
        Tool::PythonHeaders => "Python.h",
        Tool::PythonConfig => "Python's pyconfig.h",
        Tool::Nvcc => "nvcc",
        Tool::CudaRuntime => "libcudart.so",
        Tool::CurandHeader => "curand.h, which sampling needs",
    }
}

/// The error that the user sees without the tool, if it names the cause.
pub fn symptom(tool: Tool) -> Option<&'static str> {
    match tool {
        Tool::CCompiler => Some("Failed to find C compiler"),
        Tool::PythonHeaders => Some("Python.h: No such file or directory"),
        Tool::PythonConfig => Some("pyconfig.h: No such file or directory"),
        Tool::CudaRuntime => Some("cannot find -lcudart"),
        Tool::CurandHeader => Some("curand.h: No such file or directory"),
        Tool::CxxCompiler | Tool::Nvcc => None,
    }
}

pub fn how_to_get(tool: Tool, python: Option<Release>) -> String {
    let compiler = |variable, package, of_conda| {
        format!(
            "install {package} with the system's package manager, or without root with \
             `conda install -c conda-forge {of_conda}`; {variable} must be unset or name it"
        )
    };
    match tool {
        Tool::CCompiler => compiler("CC", "gcc", "gcc"),
        Tool::CxxCompiler => compiler("CXX", "g++", "gxx"),
        Tool::PythonHeaders => {
            let version = python.map_or("3".to_owned(), |it| format!("{}.{}", it.major, it.minor));
            format!(
                "install python{version}-dev (on Fedora and RHEL, python{version}-devel), or \
                 without root make the environment from a Python of uv's or conda's"
            )
        }
        Tool::PythonConfig => {
            "set CC to the system's gcc, or make the environment from a Python of uv's or conda's".to_owned()
        }
        Tool::Nvcc => format!("set CUDA_HOME to a CUDA toolkit; {CAN_BUILD_HINT}"),
        Tool::CudaRuntime => {
            "put the toolkit's folder of libraries, $CUDA_HOME/lib, on LIBRARY_PATH; NVIDIA's wheels also \
             need a link named libcudart.so there"
                .to_owned()
        }
        Tool::CurandHeader => {
            "add cuRAND's headers to the toolkit; conda-forge calls them libcurand-dev".to_owned()
        }
    }
}

/// "CUDA 12.8 or newer".
pub fn range(needs: ToolkitRange) -> String {
    match needs {
        ToolkitRange::AtLeast(oldest) => format!("CUDA {oldest} or newer"),
        ToolkitRange::AtMost(newest) => format!("CUDA {newest} or older"),
    }
}

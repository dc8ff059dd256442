//! [`Tools`]: the compilers and headers that packages use while they run.

use serde::{Deserialize, Serialize};

use super::{Fact, Toolkit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    CCompiler,
    CxxCompiler,
    PythonHeaders,
    PythonConfig,
    Nvcc,
    CudaRuntime,
    CurandHeader,
}

/// What a program in the environment would find. Each value but nvcc's is a path.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tools {
    pub c_compiler: Fact<String>,
    pub cxx_compiler: Fact<String>,
    /// The folder of `Python.h`.
    pub python_headers: Fact<String>,
    /// `pyconfig.h`, as the C compiler would find it. Unknown unless there is reason to doubt it.
    pub python_config: Fact<String>,
    /// `libcudart.so` and `curand.h`, where FlashInfer's build looks. Unknown without an nvcc.
    pub cuda_runtime: Fact<String>,
    pub curand_header: Fact<String>,
    /// The nvcc that activating the environment puts on `PATH`. The machine's is in `Host`.
    pub own_nvcc: Fact<Toolkit>,
}

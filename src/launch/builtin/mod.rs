//! The built-in kernel of `explain --launch`. `test` runs it on one GPU, checks the results and
//! returns a [`TestLaunch`].

use super::{Kernel, LaunchError, Module, Request, Result, Source, Value, Where};
use crate::{
    driver::{DriverError, Stream},
    model::{LaunchOutcome, TestLaunch, Vendor},
};

/// How many numbers the kernel updates. It is not a multiple of `BLOCK`, so that the kernel's
/// bounds check is tested too.
const COUNT: u32 = 1000;
/// Threads in a block. It must match `BLOCK` in `check.hip`.
const BLOCK: u32 = 64;

fn sources(vendor: Vendor) -> Vec<Source> {
    let images: &[&[u8]] = match vendor {
        Vendor::Nvidia => &[include_bytes!("check.ptx")],
        Vendor::Amd => &[include_bytes!("processors.hipfb"), include_bytes!("generic.hipfb")],
    };
    images.iter().map(|image| Source::bytes("the test kernel", image)).collect()
}

/// Runs the kernel on one device of a driver that this process has loaded.
pub fn test(vendor: Vendor, device: u32) -> TestLaunch {
    let place = Where { vendor: Some(vendor), device, sites: Vec::new() };
    let result = Module::load(sources(vendor), &place).and_then(|module| {
        let kernel = module.kernel("gpucompat_check", None)?;
        Ok((count_mistakes(&kernel)?, kernel.target))
    });
    let (outcome, detail) = match result {
        Ok((0, target)) => (LaunchOutcome::Ran, target.to_string()),
        Ok((wrong, target)) => {
            let detail = format!("the {target} kernel ran, but {wrong} of its results are wrong");
            (LaunchOutcome::Failed, detail)
        }
        Err(LaunchError::NoKernelImage { arch, .. }) => {
            (LaunchOutcome::Untested, format!("no built-in kernel can be loaded on {arch}"))
        }
        Err(LaunchError::Refused { error, .. }) if is_about_the_image(&error.cause) => {
            (LaunchOutcome::Untested, format!("the built-in kernel was refused: {}", error.cause))
        }
        Err(LaunchError::Driver(cause)) if is_busy(&cause) => untested_because_busy(&cause),
        Err(LaunchError::Refused { error, .. }) if is_busy(&error.cause) => {
            untested_because_busy(&error.cause)
        }
        Err(error) => (LaunchOutcome::Failed, error.to_string()),
    };
    TestLaunch { vendor, device, outcome, detail }
}

/// True if the driver rejected our test image, which says nothing against the GPU. A driver with no
/// PTX compiler, or too old for our code object, may still run a package's code.
fn is_about_the_image(error: &DriverError) -> bool {
    matches!(error.code(), Some(209 | 221..=223 | 303))
}

/// True for "out of memory" and "device unavailable", which a healthy GPU returns while other
/// programs use it.
fn is_busy(error: &DriverError) -> bool {
    matches!(error.code(), Some(2 | 46))
}

fn untested_because_busy(cause: &DriverError) -> (LaunchOutcome, String) {
    (LaunchOutcome::Untested, format!("the GPU is full or in use by another program: {cause}"))
}

/// Runs the kernel and counts the wrong results. The kernel replaces each of the first `COUNT`
/// numbers by its square plus its index.
fn count_mistakes(kernel: &Kernel) -> Result<usize> {
    let blocks = COUNT.div_ceil(BLOCK);
    let before = |index: u32| (index + 1).wrapping_mul(0x9e37_79b9);
    let after = |index: u32| match before(index) {
        number if index < COUNT => number.wrapping_mul(number).wrapping_add(index),
        number => number,
    };
    let mut bytes: Vec<_> = (0..blocks * BLOCK).map(before).flat_map(u32::to_le_bytes).collect();
    let memory = kernel.gpu().allocate(bytes.len())?;
    memory.write(&bytes)?;

    let (grid, block) = ([blocks.into(), 1, 1], Some([BLOCK.into(), 1, 1]));
    let shape = kernel.shape(&Request { grid, block, ..Request::default() })?;
    let mut arguments = kernel.arguments(2)?;
    for value in [Value::Address(memory.address()), Value::Integer(COUNT.into())] {
        arguments.push(value).map_err(|why| kernel.wrong_call(why))?;
    }
    kernel.launch(&shape, &mut arguments, Stream::default(), true)?;

    memory.read(&mut bytes)?;
    let results = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    Ok((0..).zip(results).filter(|&(index, result)| result != after(index)).count())
}

#[cfg(test)]
mod tests {
    use super::{
        super::{choice, source},
        *,
    };
    use crate::{
        fit::Loader,
        model::{Arch, Device, DriverApi, GfxTarget},
        tables::{amd_gpus, nvidia_gpus},
    };

    #[test]
    fn every_gpu_in_the_tables_has_a_kernel_but_those_that_clang_lacks() {
        let nvidia = nvidia_gpus::all().iter().map(|row| Arch::Cuda(row.capability));
        let amd = amd_gpus::all().iter().map(|row| Arch::Gfx(GfxTarget::new(&row.processor)));
        let loader = Loader { cuda: Some(DriverApi::new(11, 0)), ..Loader::default() };
        let lacks_kernel = |arch: &Arch| {
            let binaries = source::gather(sources(arch.vendor())).unwrap();
            choice::rank(&binaries, &Device::new(0, "", arch.clone()), loader, &[]).is_err()
        };
        let lacking = nvidia.chain(amd).filter(lacks_kernel).map(|arch| arch.to_string());
        assert_eq!(lacking.collect::<Vec<_>>(), ["gfx940", "gfx941"]);
    }
}

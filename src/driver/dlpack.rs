//! DLPack's description of a tensor. [`read`] turns the pointer in a [`Capsule`] into a [`Tensor`].
//! Declarations follow `dlpack.h`.

use std::{ffi::c_void, ptr::NonNull};

use crate::{
    model::{Device, Vendor},
    tables::kernel_types::Dtype,
};

pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
pub const ROCM: i32 = 10;
pub const CUDA_MANAGED: i32 = 13;
pub const LEGACY_NAME: &std::ffi::CStr = c"dltensor";
pub const VERSIONED_NAME: &std::ffi::CStr = c"dltensor_versioned";
/// The major version whose layouts these are.
pub const MAJOR: u32 = 1;
pub(super) const IS_COPIED: u64 = 1 << 1;

/// `DLDevice`: a kind of device, such as [`CUDA`], and an index.
pub type Place = (i32, i32);

pub fn place_of(gpu: &Device) -> Place {
    (if gpu.vendor == Vendor::Nvidia { CUDA } else { ROCM }, gpu.index.cast_signed())
}

/// `DLTensor`, which is also the start of the older `DLManagedTensor`.
#[repr(C)]
#[derive(Default)]
pub(super) struct RawTensor {
    pub data: usize,
    pub device: [i32; 2],
    pub dimensions: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// The fields with which a consumer releases a tensor.
#[repr(C)]
pub(super) struct Manager {
    pub context: usize,
    pub deleter: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub(super) struct Versioned {
    pub version: [u32; 2],
    pub manager: Manager,
    pub flags: u64,
    pub tensor: RawTensor,
}

/// The pointer in a live Python capsule named `dltensor` or `dltensor_versioned`. The name states
/// the pointer's type, and is trusted as any extension module is.
#[derive(Clone, Copy)]
pub enum Capsule {
    Legacy(NonNull<c_void>),
    Versioned(NonNull<c_void>),
}

pub struct Tensor {
    pub address: u64,
    pub place: Place,
    /// `None` for vectors and packed types.
    pub dtype: Option<Dtype>,
    pub is_row_major: bool,
    /// False if it has elements but no address, as a tensor that only wraps others has.
    pub has_memory: bool,
    /// True if the producer exported a copy, so that a kernel's writes would be lost.
    pub is_copy: bool,
}

impl RawTensor {
    /// Returns `None` for an invalid rank or offset.
    ///
    /// # Safety
    /// `shape` and `strides` must each be null, or point to one number for each dimension.
    pub unsafe fn describe(&self, flags: u64) -> Option<Tensor> {
        let count = usize::try_from(self.dimensions).ok()?;
        let numbers = |start: *const i64| {
            // SAFETY: not null, so it has `count` numbers by the caller's promise.
            (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, count) })
        };
        let shape = numbers(self.shape).unwrap_or_default();
        Some(Tensor {
            address: (self.data as u64).checked_add(self.byte_offset)?,
            place: self.device.into(),
            dtype: (self.lanes == 1).then_some(Dtype { code: self.code, bits: self.bits }),
            is_row_major: numbers(self.strides).is_none_or(|it| is_row_major(shape, it, 1)),
            has_memory: self.data != 0 || shape.contains(&0),
            is_copy: flags & IS_COPIED != 0,
        })
    }
}

/// Reads the description, and leaves the tensor owned by its producer. Returns `None` for an
/// unknown major version, whose layout may differ, and for an invalid rank or offset.
pub fn read(capsule: Capsule) -> Option<Tensor> {
    // SAFETY: the protocol says what each kind of capsule points to, that the version comes first
    // in every major, and that `shape` and `strides` hold one number for each dimension.
    unsafe {
        match capsule {
            Capsule::Legacy(pointer) => pointer.cast::<RawTensor>().as_ref().describe(0),
            Capsule::Versioned(pointer) if pointer.cast::<u32>().read() != MAJOR => None,
            Capsule::Versioned(pointer) => {
                let versioned = pointer.cast::<Versioned>().as_ref();
                versioned.tensor.describe(versioned.flags)
            }
        }
    }
}

/// True if an array is contiguous in row-major (C) order. `unit` is the stride of one element.
pub fn is_row_major(shape: &[i64], strides: &[i64], unit: i64) -> bool {
    let mut expected = unit;
    shape.contains(&0)
        || shape.iter().zip(strides).rev().all(|(&size, &stride)| {
            let fits = size == 1 || stride == expected;
            expected = expected.saturating_mul(size);
            fits
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strides_of_single_or_no_elements_do_not_matter() {
        assert!(is_row_major(&[2, 1, 3], &[12, 999, 4], 4) && is_row_major(&[0, 3], &[7, 7], 1));
        assert!(!is_row_major(&[3, 2], &[1, 3], 1) && !is_row_major(&[3], &[0], 1));
    }
}

//! Reads `__cuda_array_interface__`, the protocol of GPU arrays that lack DLPack.

use pyo3::{prelude::*, types::PyDict};

use super::{
    device_array::{NOT_CONTIGUOUS, on_another_gpu},
    errors::unfit,
};
use crate::{
    driver::{Gpu, Stream, dlpack::is_row_major},
    launch::{Queue, Value},
    tables::kernel_types::Dtype,
};

pub fn read(
    interface: &Bound<'_, PyDict>,
    gpu: &Gpu,
    queue: &mut Queue,
) -> PyResult<Value<'static>> {
    let optional =
        |key: &str| PyResult::Ok(interface.get_item(key)?.filter(|item| !item.is_none()));
    let required = |key: &str| {
        optional(key)?.ok_or_else(|| unfit(format!("its __cuda_array_interface__ has no {key}")))
    };
    if optional("mask")?.is_some() {
        return Err(unfit("it is a masked array"));
    }
    let shape: Vec<i64> = required("shape")?.extract()?;
    // A type string such as "<f4" or "<M8[ns]" has the byte order, the kind and the size.
    let element: String = optional("typestr")?.map_or(Ok(String::new()), |it| it.extract())?;
    let digits = element.split(|c: char| !c.is_ascii_digit()).find(|run| !run.is_empty());
    let size: u32 = digits.and_then(|digits| digits.parse().ok()).unwrap_or(0);
    let dtype = element.as_bytes().get(1).and_then(|&kind| Dtype::of_numpy(kind, size as usize));
    if shape.contains(&0) {
        return Ok(Value::Array(0, dtype));
    }
    if let Some(strides) = optional("strides")?
        && !is_row_major(&shape, &strides.extract::<Vec<i64>>()?, size.into())
    {
        return Err(unfit(NOT_CONTIGUOUS));
    }
    let address = required("data")?.get_item(0)?.extract()?;
    match gpu.owner_of(address) {
        Ok(index) if index == gpu.device.index => {}
        Ok(index) => return Err(on_another_gpu(index, gpu)),
        Err(error) if error.code() == Some(1) => {
            return Err(unfit(format!("the driver knows no GPU memory at {address:#x}")));
        }
        Err(error) => return Err(error.into()),
    }
    if let Some(handle) = optional("stream")? {
        queue.follow(Stream(handle.extract()?))?;
    }
    Ok(Value::Array(address, dtype))
}

//! [`Kernel`] is a loaded function with what is needed to check a launch: its [`Bounds`], its
//! parameters, and the scratch buffers that a Triton kernel expects.

use std::{fmt::Display, sync::Arc};

use super::{
    Arguments, LaunchError, Request, Result, Value,
    shape::{Bounds, Clusters},
    slot::{self, Slots},
    triton::Triton,
};
use crate::{
    binary,
    driver::{Function, Gpu, Shape, Stream},
    model::{Target, Vendor},
    tables::features,
};

pub struct Kernel {
    pub name: String,
    pub target: Target,
    function: Function,
    bounds: Bounds,
    slots: Slots,
    /// The bytes per block of each scratch buffer. We append a pointer to each after the caller's
    /// arguments.
    scratch: Vec<u64>,
}

impl Kernel {
    pub(super) fn new(
        name: &str,
        target: Target,
        function: Function,
        table: Option<&binary::Kernel>,
        triton: Option<&Triton>,
        signature: Option<&str>,
    ) -> Result<Self> {
        let gpu = function.gpu();
        let warp_size =
            table.and_then(|table| table.wavefront_size).unwrap_or(gpu.device.warp_size);
        let triton_block = triton.map(|triton| [triton.num_warps.saturating_mul(warp_size), 1, 1]);
        let declared_threads = table.and_then(|table| table.max_threads).unwrap_or(u32::MAX);
        let clusters = match (triton.and_then(Triton::cluster), function.required_cluster) {
            (Some(size), _) => Clusters::OnePerProgram(size),
            (None, Some(size)) => Clusters::Required(size),
            _ if features::supports(&gpu.device.arch, "clusters") == Some(false) => {
                Clusters::Unsupported
            }
            _ => Clusters::Optional,
        };
        let bounds = Bounds {
            device: gpu.limits,
            warp_size,
            max_threads: function.max_threads.min(declared_threads),
            required_block: table.and_then(|table| table.required_block).or(triton_block),
            static_shared: function.static_shared,
            needed_shared: triton.map_or(0, |triton| triton.shared),
            clusters,
            is_cooperative: triton.is_some_and(Triton::is_cooperative),
        };
        let scratch = triton.map(Triton::scratch).unwrap_or_default();
        let slots = slot::slots(table, signature, scratch.len())
            .map_err(|why| LaunchError::Usage(format!("wrong signature for {name}: {why}")))?;
        Ok(Self { name: name.to_owned(), target, function, bounds, slots, scratch })
    }

    /// The names of the parameters' types, if the caller or the symbol gave them.
    pub fn signature(&self) -> Option<Vec<String>> {
        Some(self.slots.signature.as_ref()?.iter().map(ToString::to_string).collect())
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        self.function.gpu()
    }

    pub fn wrong_call(&self, why: impl Display) -> LaunchError {
        LaunchError::Usage(format!("cannot launch {}: {why}", self.name))
    }

    pub fn shape(&self, request: &Request) -> Result<Shape> {
        self.bounds.check(request).map_err(|why| self.wrong_call(why))
    }

    /// Returns an empty argument list, or an error if the kernel does not take `count` arguments.
    pub fn arguments(&self, count: usize) -> Result<Arguments<'_>> {
        let slots = self.slots.all.as_deref();
        match slots.map(|slots| slots.len().saturating_sub(self.scratch.len())) {
            Some(expected) if expected != count => {
                let plural = if expected == 1 { "" } else { "s" };
                Err(self.wrong_call(format!("it takes {expected} argument{plural}, not {count}")))
            }
            _ => Ok(Arguments::new(slots)),
        }
    }

    /// Queues the kernel and, with `wait`, waits for it.
    pub fn launch(
        &self,
        shape: &Shape,
        arguments: &mut Arguments,
        stream: Stream,
        wait: bool,
    ) -> Result<()> {
        // HIP 6.3 would run these at once and leave them out of the graph. We cannot tell which
        // later releases capture them.
        if (shape.is_cooperative || shape.cluster.is_some())
            && self.gpu().device.vendor == Vendor::Amd
            && self.gpu().is_capturing(stream)?
        {
            let why = "HIP may leave a cluster or cooperative launch out of a graph";
            return Err(self.wrong_call(why));
        }
        // Both kinds of scratch memory are freed on return, so after the launch is queued.
        let (mut in_stream, mut plain) = (Vec::new(), Vec::new());
        for &per_block in &self.scratch {
            let bytes = shape.grid.iter().fold(per_block, |n, &size| n.saturating_mul(size.into()));
            let bytes = bytes.try_into().unwrap_or(usize::MAX);
            let address = if bytes == 0 {
                0
            } else if !wait && let Some(memory) = self.gpu().allocate_on(stream, bytes)? {
                in_stream.push_mut(memory).address()
            } else if self.gpu().is_capturing(stream)? {
                let why = "this driver cannot allocate its scratch memory during graph capture";
                return Err(self.wrong_call(why));
            } else {
                plain.push_mut(self.gpu().allocate(bytes)?).address()
            };
            arguments.push(Value::Address(address)).map_err(|why| {
                self.wrong_call(format!("its metadata asks for a scratch pointer, but {why}"))
            })?;
        }
        assert!(arguments.is_complete(), "the driver would read past the arguments");
        Ok(self.function.launch(shape, stream, &arguments.values, wait || !plain.is_empty())?)
    }
}

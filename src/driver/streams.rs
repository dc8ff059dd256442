//! What a [`Gpu`] does with streams without making the host wait: ordering two of them, asking about
//! graph capture, and allocating [`StreamMemory`].

use super::{
    Gpu, Stream,
    runtime::{Result, Runtime},
};

impl Gpu {
    /// True if the work on `stream` is being recorded into a graph, and not run.
    pub fn is_capturing(&self, stream: Stream) -> Result<bool> {
        // The default stream cannot be captured, and asking about it fails while another one is.
        if stream.normalised() == Stream::default() {
            return Ok(false);
        }
        // SAFETY: the stream is trusted, as the top of `gpu.rs` says.
        self.call(|runtime| unsafe { runtime.is_capturing(stream) })
    }

    /// Makes later work on `then` wait for the work that is now queued on `first`.
    pub fn order(&self, first: Stream, then: Stream) -> Result {
        // SAFETY: the streams are trusted. The event is destroyed once, which drivers allow while a
        // stream still waits for it.
        self.call(|runtime| unsafe {
            let event = runtime.create_event()?;
            let ordered = (runtime.record_event(event, first))
                .and_then(|()| runtime.wait_for_event(then, event));
            ordered.and(runtime.destroy_event(event))
        })
    }

    /// Allocates memory for the work that is queued on `stream` until the result is dropped.
    /// Returns `None` if the driver or the device has no stream-ordered allocator.
    pub fn allocate_on(&self, stream: Stream, bytes: usize) -> Result<Option<StreamMemory<'_>>> {
        // SAFETY: the stream is trusted.
        match self.call(|runtime| unsafe { runtime.allocate_on(stream, bytes) }) {
            Ok(address) => Ok(Some(StreamMemory { gpu: self, stream, address })),
            Err(error) if error.is_unsupported() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Memory that is allocated and freed in a stream's order. During capture, the graph owns it.
pub struct StreamMemory<'a> {
    gpu: &'a Gpu,
    stream: Stream,
    address: u64,
}

impl StreamMemory<'_> {
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for StreamMemory<'_> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the allocation and frees it once, after the stream's earlier work.
        let free = |runtime: &dyn Runtime| unsafe { runtime.free_on(self.stream, self.address) };
        let _ = self.gpu.call(free);
    }
}

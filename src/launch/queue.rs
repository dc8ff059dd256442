//! [`Queue`] is the stream of one launch. It orders the launch after other libraries' work, and
//! knows whether the stream is being captured into a graph.

use super::{Kernel, Result};
use crate::driver::Stream;

pub struct Queue<'a> {
    kernel: &'a Kernel,
    pub stream: Stream,
    /// The driver is asked only when the answer matters, which it does not for most launches.
    is_capturing: Option<bool>,
    /// The last stream that this one was made to wait for.
    followed: Stream,
}

impl<'a> Queue<'a> {
    pub fn new(kernel: &'a Kernel, stream: Stream) -> Self {
        Self { kernel, stream, is_capturing: None, followed: stream.normalised() }
    }

    /// True during graph capture, when allocating or waiting would spoil the graph.
    pub fn is_capturing(&mut self) -> Result<bool> {
        let ask = || self.kernel.gpu().is_capturing(self.stream);
        Ok(*self.is_capturing.insert(self.is_capturing.map_or_else(ask, Ok)?))
    }

    /// Makes the launch run after the work that is queued on `producer`. The host does not wait.
    pub fn follow(&mut self, producer: Stream) -> Result<()> {
        let (producer, gpu) = (producer.normalised(), self.kernel.gpu());
        if producer == self.stream.normalised() || producer == self.followed {
            return Ok(());
        }
        match (gpu.is_capturing(producer)?, self.is_capturing()?) {
            (true, false) => {
                let why = "an array's library is capturing a graph; pass its stream as `stream`";
                return Err(self.kernel.wrong_call(why));
            }
            // A graph cannot depend on work outside it, and nothing runs until it is replayed.
            (false, true) => {}
            _ => gpu.order(producer, self.stream)?,
        }
        self.followed = producer;
        Ok(())
    }
}

//! Makes images, and copies to and from them in order with whatever else touches their memory.

use crate::Result;
use crate::backend::Driver;
use crate::error::ensure;
use crate::runtime::allocation::Allocation;
use crate::runtime::memory::Use;
use crate::runtime::queue::Queue;
use crate::runtime::recorder;
use cluda_hal::ImageFormat;
use std::sync::Arc;

fn check_not_recording() -> Result<()> {
    ensure!(
        !recorder::is_active(),
        Invalid,
        "a `Replay` can sample an image, but cannot make, fill or copy one"
    );
    Ok(())
}

impl Queue {
    /// An image, which must be filled before a user sees it. It is no buffer: only a kernel's image parameters and
    /// [`copy_image`](Self::copy_image) may be given it.
    pub(crate) fn allocate_image(&self, format: &ImageFormat) -> Result<Arc<Allocation>> {
        check_not_recording()?;
        Allocation::image(self.context(), format).map(Arc::new)
    }

    /// Copies all of an image's pixels: from a place in a buffer if `usage` is to write, and otherwise to it. The place
    /// is a multiple of a pixel's size.
    pub(crate) fn copy_image(
        &self,
        image: &Arc<Allocation>,
        usage: Use,
        (pixels, at): (&Arc<Allocation>, usize),
    ) -> Result<()> {
        check_not_recording()?;
        let (context, queue) = (self.context(), &self.timeline().queue);
        let opposite = if usage == Use::Write { Use::Read } else { Use::Write };
        let uses = [(image, usage), (pixels, opposite)];
        self.admit(&uses)?;
        tracing::trace!(bytes = image.byte_len(), "copy");
        let (image, pixels) = (image.buffer(), (pixels.buffer(), at));
        // SAFETY: `submit` orders the copy, and the back end checks that the buffer is large
        // enough.
        let enqueue = || unsafe {
            match usage {
                Use::Write => context.driver.copy_to_image(queue, pixels, image),
                Use::Read => context.driver.copy_from_image(queue, image, pixels),
            }
        };
        let result = context.retrying(|| context.submit(self.timeline(), &uses, enqueue));
        context.check("copy an image", result)
    }
}

//! Fills memory with a kernel, for drivers that offer `clEnqueueFillBuffer` and then fail it.

use crate::context::Context;
use crate::{Buffer, Kernel, Program};
use cluda_hal::{Argument, BuildOptions, Kernel as _, Launch, Program as _, Queue, Region, Result};

const SOURCE: &str = "
kernel void fill(global uchar* to, ulong first, ulong len, uint pattern) {
    for (ulong i = get_global_id(0); i < len; i += get_global_size(0))
        to[first + i] = pattern >> i % 4 * 8;
}";
const MOST_GROUPS: usize = 4096;

pub(crate) fn compile(context: &Context) -> Result<Kernel> {
    Program::from_source(context, SOURCE, &BuildOptions::default())?.kernel("fill")
}

/// # Safety
/// As for [`cluda_hal::Queue::fill`]. The kernel is from [`compile`].
pub(crate) unsafe fn launch(
    queue: &impl Queue<Buffer = Buffer, Kernel = Kernel>,
    kernel: &Kernel,
    to: Region<'_, Buffer>,
    pattern: &[u8],
) -> Result<()> {
    let [first, len] = [to.byte_offset(), to.byte_len()].map(|bytes| (bytes as u64).to_le_bytes());
    let word = pattern.repeat(4 / pattern.len());
    let values = [&first[..], &len, &word].map(Argument::Value);
    let arguments = [Argument::Region(Region::whole(to.root()))].into_iter().chain(values);
    let group = kernel.info().max_group_size.min(64);
    let launch = Launch::linear(to.byte_len().div_ceil(group).min(MOST_GROUPS), group);
    // SAFETY: the arguments follow the kernel's parameters, and it writes only the region.
    unsafe { queue.launch(kernel, &launch, arguments) }
}

//! Graphs, as chains of explicit nodes.

use crate::context::{Context, Shared};
use crate::copy::linear_copy;
use crate::driver::{call, fetch};
use crate::memory::address;
use crate::parameters::with_parameters;
use crate::{Buffer, Kernel};
use cluda_hal::{Command, Error, ErrorKind, Result};
use cudarc::driver::sys::{CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode, CUstream};
use std::ptr::{self, null};
use std::sync::Arc;

pub(crate) struct Graph {
    context: Arc<Context>,
    raw: Shared<CUgraphExec>,
}

impl Graph {
    /// # Safety
    /// As for [`cluda_hal::Queue::new_graph`].
    pub(crate) unsafe fn new(
        context: &Arc<Context>,
        commands: &[Command<'_, Buffer, Kernel>],
    ) -> Result<Self> {
        // SAFETY: the context is current, and what is instantiated does not need the draft that it came from.
        context.enter_apart(|| unsafe {
            let draft = fetch!(cuGraphCreate(0))?;
            let raw = (commands.iter())
                .try_fold(None, |last, command| {
                    Ok(add_node(context, draft, last, command)?.or(last))
                })
                .and_then(|_| fetch!(cuGraphInstantiateWithFlags(draft, 0)));
            let graph = raw.map(|raw| Self { context: context.clone(), raw: Shared(raw) });
            call!(cuGraphDestroy(draft)).and(graph)
        })
    }

    /// # Safety
    /// As for [`cluda_hal::Graph::launch`], and the stream is alive.
    pub(crate) unsafe fn launch_on(&mut self, stream: CUstream) -> Result<()> {
        // SAFETY: both handles are alive, and the rest is the caller's duty.
        self.context.enter(|| unsafe { call!(cuGraphLaunch(self.raw.0, stream)) })
    }
}

/// Adds a command's node after the last one, unless it has nothing to do.
///
/// # Safety
/// The context is current, and the handles are alive. A launch's arguments match its kernel.
unsafe fn add_node(
    context: &Context,
    graph: CUgraph,
    last: Option<CUgraphNode>,
    command: &Command<'_, Buffer, Kernel>,
) -> Result<Option<CUgraphNode>> {
    let (before, count) = last.as_ref().map_or((null(), 0), |last| (ptr::from_ref(last), 1));
    // SAFETY: the caller vouches for the handles, and the driver copies each node's parameters during the call.
    let node = unsafe {
        match command {
            Command::Launch(_, launch, _) if launch.is_empty() => return Ok(None),
            Command::Copy(_, to) | Command::Clear(to) if to.byte_len() == 0 => return Ok(None),
            Command::Launch(kernel, launch, arguments) => {
                with_parameters(kernel, launch, arguments.iter(), |parameters| {
                    fetch!(cuGraphAddKernelNode(graph, before, count, parameters))
                })
            }
            Command::Copy(from, to) => {
                let copy = linear_copy(address(*from), address(*to), to.byte_len());
                fetch!(cuGraphAddMemcpyNode(graph, before, count, &copy, context.raw.0))
            }
            Command::Clear(to) => {
                let (dst, width) = (address(*to), to.byte_len());
                let fill = CUDA_MEMSET_NODE_PARAMS {
                    dst,
                    pitch: width,
                    value: 0,
                    elementSize: 1,
                    width,
                    height: 1,
                };
                fetch!(cuGraphAddMemsetNode(graph, before, count, &fill, context.raw.0))
            }
            _ => Err(Error::new(ErrorKind::Unavailable, "a CUDA graph has no such command")),
        }
    };
    node.map(Some)
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours. The driver keeps it until its runs are over.
        self.context.release(|| unsafe { call!(cuGraphExecDestroy(self.raw.0)) });
    }
}

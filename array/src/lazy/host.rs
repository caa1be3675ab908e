//! Copies between arrays and the host, or another device.

use super::array::Array;
use super::deferred::Deferred;
use super::graph::Graph;
use super::node::{Elements, Input, exported_among};
use super::number::Number;
use crate::element::repair;
use crate::error::ensure;
use crate::ops::transfer;
use crate::runtime::{Use, check_not_recording};
use crate::term::{Kind, Storage};
use crate::{Device, Event, Pinned, Queue, Result};
use cluda_kernels::ir::Type;
use std::ptr::slice_from_raw_parts_mut;
use std::sync::Arc;

/// Page-locked host memory, which others may read and write through its address. Clones share it.
#[derive(Clone)]
pub struct PinnedBytes {
    /// Of the widest element, so that the start is aligned for every type.
    _memory: Arc<Pinned<crate::Complex<f64>>>,
    address: usize,
    byte_len: usize,
}

impl PinnedBytes {
    pub fn zeros(device: &Device, byte_len: usize) -> Result<Self> {
        let mut memory =
            Pinned::<crate::Complex<f64>>::zeros(device, byte_len.div_ceil(Type::C64.size()))?;
        let address = memory.raw().0.expose_provenance();
        Ok(Self { _memory: Arc::new(memory), address, byte_len })
    }

    pub fn address(&self) -> usize {
        self.address
    }
}

impl Array {
    /// A new array of the elements in some bytes, which are in row-major order.
    pub fn upload(queue: &Queue, ty: Type, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let storage = Storage::uninit(queue, ty, shape)?;
        check_byte_len(&storage, bytes.len())?;
        transfer::upload(&storage, bytes).map(|()| Self::stored(storage))
    }

    /// Stores the array, and lets something read its memory.
    pub(super) fn with_storage<R>(
        &self,
        graph: &mut Graph,
        read: impl FnOnce(&Storage) -> Result<R>,
    ) -> Result<R> {
        read_storage(graph, &self.elements(), read)
    }

    /// Enqueues the work that a download of the array will wait for.
    pub fn prepare_download(&self) -> Result<()> {
        check_not_recording("a copy to the host")?;
        let mut graph = Graph::lock_and_trim()?;
        let source = self.download_source();
        if constant(&source).is_some() { Ok(()) } else { graph.store(vec![source.node]) }
    }

    /// Waits for the elements, and copies them to some bytes in row-major order.
    pub fn download(&self, bytes: &mut [u8]) -> Result<()> {
        let mut graph = Graph::lock_and_trim()?;
        let source = self.download_source();
        if let Some(element) = constant(&source).filter(|element| element.len() == bytes.len()) {
            bytes.copy_from_slice(&element);
            return Ok(());
        }
        read_storage(&mut graph, &source, |storage| {
            check_byte_len(storage, bytes.len())?;
            transfer::copy_to_host(storage, bytes)
        })?;
        repair(self.ty(), bytes);
        Ok(())
    }

    /// Waits for the only element.
    pub fn item(&self) -> Result<Number> {
        transfer::check_single(self.shape())?;
        let bytes = &mut [0; 16][..self.ty().size()];
        self.download(bytes).map(|()| Number::from_bytes(self.ty(), bytes))
    }

    /// The elements to download. Indexing gives a copy of one element, and reading that from its source takes no kernel.
    fn download_source(&self) -> Elements {
        let mut own = self.elements();
        while own.layout.len() == 1 && own.is_whole() {
            let source =
                own.node.pending(|pending| match (&pending.operation, &pending.inputs[..]) {
                    (Deferred::Copy, [Input::Elements(source, ty)]) if source.ty == *ty => {
                        Some(source.clone())
                    }
                    _ => None,
                });
            match source.flatten() {
                Some(source) => own = source,
                None => break,
            }
        }
        own
    }

    /// A copy on a queue of any device.
    pub fn to_device(&self, queue: &Queue) -> Result<Self> {
        self.with_storage(&mut *Graph::lock_and_trim()?, |storage| {
            transfer::to_device(storage, queue)
        })
        .map(Self::stored)
    }

    /// Starts to copy the elements to pinned memory, from `offset` bytes into it, and gives the event of the copy's end.
    pub fn start_download(&self, host: &PinnedBytes, offset: usize) -> Result<Event> {
        self.with_storage(&mut *Graph::lock_and_trim()?, |storage| {
            start_copy(&*transfer::packed(storage)?, Use::Read, host, offset)
        })
    }

    /// Like [`start_download`](Self::start_download), in the other direction.
    pub fn start_upload(&self, host: &PinnedBytes, offset: usize) -> Result<Event> {
        self.check_writable()?;
        let (mut graph, own) = (Graph::lock_and_trim()?, self.elements());
        let to = graph.open_for_writing(&own)?;
        let fill = |packed: &Storage| start_copy(packed, Use::Write, host, offset).map(drop);
        exported_among([&own.node].into_iter())
            .in_turn(&own.queue, || transfer::write_packed(&to, fill))?;
        own.queue.record()
    }
}

fn read_storage<R>(
    graph: &mut Graph,
    elements: &Elements,
    read: impl FnOnce(&Storage) -> Result<R>,
) -> Result<R> {
    graph.store(vec![elements.node.clone()])?;
    elements.node.state().speculation.confirm();
    let storage = elements.storage()?;
    exported_among([&elements.node].into_iter()).in_turn(&elements.queue, || read(&storage))
}

/// The bytes of one element, if it is a constant that has not been stored.
fn constant(elements: &Elements) -> Option<crate::term::Bytes> {
    let is_one = elements.layout.len() == 1 && elements.ty == elements.node.ty;
    let bytes = elements.node.pending(|pending| match pending.formula.as_ref()?.term.kind() {
        Kind::Scalar(bytes) if is_one => Some(bytes.clone()),
        _ => None,
    });
    bytes.flatten()
}

fn check_byte_len(storage: &Storage, byte_len: usize) -> Result<()> {
    let (shape, ty) = (storage.shape(), storage.ty().name());
    ensure!(
        byte_len == storage.byte_len(),
        Shape,
        "{byte_len} bytes do not match the shape {shape:?} of {ty}"
    );
    Ok(())
}

/// `usage` says whether the copy reads the array or writes it.
fn start_copy(packed: &Storage, usage: Use, host: &PinnedBytes, offset: usize) -> Result<Event> {
    let (queue, byte_len) = (packed.queue(), packed.byte_len());
    let fits = offset.checked_add(byte_len).is_some_and(|end| end <= host.byte_len);
    ensure!(
        fits,
        Shape,
        "{byte_len} bytes from {offset} on are not within {} pinned bytes",
        host.byte_len
    );
    if byte_len == 0 {
        return queue.record();
    }
    let bytes = slice_from_raw_parts_mut(
        std::ptr::with_exposed_provenance_mut(host.address + offset),
        byte_len,
    );
    // SAFETY: the bytes are kept until the copy has ended, and Rust makes no reference to them.
    let started =
        unsafe { queue.start_copy(packed.start(), usage, bytes) }.and_then(|()| queue.record());
    started.inspect(|end| end.outlive(host.clone())).inspect_err(|_| drop(queue.finish()))
}

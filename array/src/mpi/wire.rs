//! The calls to MPI. They use its C interface, since the `mpi` crate's take only host slices of under
//! 2^31 elements, and abort on errors.

use super::parcel::Parcel;
use super::{SimpleCommunicator, World};
use crate::Result;
use crate::error::{ensure, error};
use cluda_kernels::ir::Type;
use mpi::ffi::{self, MPI_Comm, MPI_Datatype};
use mpi::raw::{AsRaw, FromRaw};
use std::ffi::{CStr, c_char, c_int};
use std::mem::zeroed;

/// Counts are 32-bit, so more elements than this go as blocks of this many.
const BLOCK: usize = 1 << 30;

pub(super) fn check_running() -> Result<()> {
    let mut is_over = 0;
    // SAFETY: this may be called at any time.
    unsafe { ffi::MPI_Finalized(&mut is_over) };
    ensure!(
        is_over == 0,
        Mpi,
        "MPI has been shut down: keep the `Universe` until the last message"
    );
    Ok(())
}

/// Checks that MPI takes calls from this thread.
pub(super) fn check_thread() -> Result<()> {
    let (mut has_started, mut is_main, mut level) = (0, 0, 0);
    // SAFETY: any thread may call this at any time.
    unsafe { ffi::MPI_Initialized(&mut has_started) };
    ensure!(has_started != 0, Mpi, "MPI has not been started: call `mpi::initialize` first");
    check_running()?;
    // SAFETY: any thread may call these while MPI is running.
    let is_allowed = unsafe {
        ffi::MPI_Is_thread_main(&mut is_main);
        ffi::MPI_Query_thread(&mut level);
        is_main != 0 || level == ffi::RSMPI_THREAD_MULTIPLE
    };
    ensure!(
        is_allowed,
        Mpi,
        "only the thread that started MPI can use it, unless it asked for MPI_THREAD_MULTIPLE"
    );
    Ok(())
}

/// The largest tag that the library takes. MPI must be running.
pub(super) fn max_tag() -> c_int {
    /// What the standard promises of every library.
    const PROMISED: c_int = 32_767;
    let mut bound: *const c_int = std::ptr::null();
    let mut is_set = 0;
    // SAFETY: the attribute's value is the address of an `int`. Only `MPI_COMM_WORLD` is sure to have it.
    unsafe {
        let key = ffi::MPI_TAG_UB as c_int;
        ffi::MPI_Comm_get_attr(ffi::RSMPI_COMM_WORLD, key, (&raw mut bound).cast(), &mut is_set);
        if is_set != 0 { *bound } else { PROMISED }
    }
}

/// Open MPI and MPICH answer this through an extension, which other libraries lack.
pub(super) fn takes_cuda_pointers() -> bool {
    #[cfg(unix)]
    // SAFETY: the extension takes nothing and returns an `int`.
    unsafe {
        let program = libloading::os::unix::Library::this();
        program
            .get::<unsafe extern "C" fn() -> c_int>("MPIX_Query_cuda_support")
            .is_ok_and(|query| query() != 0)
    }
    #[cfg(not(unix))]
    false
}

/// Which communicator a message is on.
#[derive(Clone, Copy)]
pub(super) enum Channel {
    User {
        tag: u16,
    },
    Private {
        tag: c_int,
    },
    /// A solver's sums, which no agreement comes before. Here they cannot meet another collective's message of another size.
    Sums,
}

impl Channel {
    /// The private channel's other tags are those of halos.
    pub(super) const COLLECTIVE: Self = Self::Private { tag: 0 };
}

impl World {
    /// Makes a call on a communicator that returns its errors meanwhile.
    pub(super) fn call(
        &self,
        attempt: &str,
        channel: Channel,
        call: impl FnOnce(MPI_Comm) -> c_int,
    ) -> Result<()> {
        check_running()?;
        let communicator = match channel {
            Channel::User { .. } => self.communicator.as_raw(),
            Channel::Private { .. } => self.private()?[0].as_raw(),
            Channel::Sums => self.private()?[1].as_raw(),
        };
        // SAFETY: MPI is running, and the communicator is ours.
        let status = self.device.entered(|| unsafe {
            let mut handler = zeroed();
            ffi::MPI_Comm_get_errhandler(communicator, &mut handler);
            ffi::MPI_Comm_set_errhandler(communicator, ffi::RSMPI_ERRORS_RETURN);
            let status = call(communicator);
            ffi::MPI_Comm_set_errhandler(communicator, handler);
            ffi::MPI_Errhandler_free(&mut handler);
            status
        });
        check(attempt, status?)
    }

    fn private(&self) -> Result<&[SimpleCommunicator; 2]> {
        if let Some(private) = self.private.get() {
            return Ok(private);
        }
        let both = [self.duplicate()?, self.duplicate()?];
        Ok(self.private.get_or_init(|| both))
    }

    fn duplicate(&self) -> Result<SimpleCommunicator> {
        // SAFETY: the new handle outlives the request, and is ours once that is over.
        unsafe {
            let mut raw = zeroed();
            self.start(Channel::User { tag: 0 }, |own, request| {
                ffi::MPI_Comm_idup(own, &raw mut raw, request)
            })?
            .wait()?;
            Ok(SimpleCommunicator::from_raw(raw))
        }
    }

    /// Collective: every rank's words, in order of rank.
    pub(super) fn share<const N: usize>(&self, own: [u64; N]) -> Result<Vec<[u64; N]>> {
        let (mut all, count) = (vec![[0; N]; self.size], N as c_int);
        let (from, to) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
        // SAFETY: there is room for that many from each rank, and both sides outlive the request.
        let gathered = unsafe {
            let word = ffi::RSMPI_UINT64_T;
            self.start(Channel::COLLECTIVE, |communicator, request| {
                ffi::MPI_Iallgather(from, count, word, to, count, word, communicator, request)
            })
        };
        gathered?.wait().map(|()| all)
    }

    /// Collective: takes a word for each rank, and gives the word that each has for this one.
    pub(super) fn swap_words(&self, own: &[u64]) -> Result<Vec<u64>> {
        assert_eq!(own.len(), self.size);
        let mut all = vec![0; self.size];
        let (from, to) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
        // SAFETY: both sides have a word for each rank, and outlive the request.
        let swapped = unsafe {
            let word = ffi::RSMPI_UINT64_T;
            self.start(Channel::COLLECTIVE, |communicator, request| {
                ffi::MPI_Ialltoall(from, 1, word, to, 1, word, communicator, request)
            })
        };
        swapped?.wait().map(|()| all)
    }

    /// Collective: replaces each number with its sum over the ranks, which have agreed how many there are.
    pub(super) fn add_numbers(&self, numbers: &mut [f64]) -> Result<()> {
        numbers.chunks_mut(BLOCK).try_for_each(|sums| {
            let (own, count) = (sums.to_vec(), sums.len() as c_int);
            let (from, to) = (own.as_ptr().cast(), sums.as_mut_ptr().cast());
            // SAFETY: both sides have that many numbers, and outlive the request.
            let added = unsafe {
                let (number, sum) = (ffi::RSMPI_DOUBLE, ffi::RSMPI_SUM);
                self.start(Channel::Sums, |communicator, request| {
                    ffi::MPI_Iallreduce(from, to, count, number, sum, communicator, request)
                })
            };
            added?.wait()
        })
    }

    /// Collective: overwrites every rank's parcel with the root's, which has the same size.
    pub(super) fn spread(&self, parcel: &mut Parcel, root: i32) -> Result<()> {
        let (start, len) = (parcel.address(), parcel.byte_len);
        (0..len).step_by(BLOCK).try_for_each(|done| {
            let (piece, count) = (start.wrapping_byte_add(done), BLOCK.min(len - done) as c_int);
            // SAFETY: the piece lies within the parcel.
            self.call("broadcast an array", Channel::COLLECTIVE, |communicator| unsafe {
                ffi::MPI_Bcast(piece, count, ffi::RSMPI_UINT8_T, root, communicator)
            })
        })
    }
}

/// Describes some bytes as elements, so that other programs can take them as what they are.
///
/// # Safety
/// MPI is running.
pub(super) unsafe fn with_datatype(
    ty: Type,
    byte_len: usize,
    call: impl FnOnce(c_int, MPI_Datatype) -> c_int,
) -> c_int {
    // SAFETY: the built-in types are constants, and a type may be freed while a message uses it.
    unsafe {
        let (unit, size) = match ty {
            Type::Bool => (ffi::RSMPI_C_BOOL, 1),
            Type::I8 => (ffi::RSMPI_INT8_T, 1),
            Type::I16 => (ffi::RSMPI_INT16_T, 2),
            Type::I32 => (ffi::RSMPI_INT32_T, 4),
            Type::I64 => (ffi::RSMPI_INT64_T, 8),
            Type::U16 => (ffi::RSMPI_UINT16_T, 2),
            Type::U32 => (ffi::RSMPI_UINT32_T, 4),
            Type::U64 => (ffi::RSMPI_UINT64_T, 8),
            Type::F32 => (ffi::RSMPI_FLOAT, 4),
            Type::F64 => (ffi::RSMPI_DOUBLE, 8),
            Type::C32 => (ffi::RSMPI_FLOAT_COMPLEX, 8),
            Type::C64 => (ffi::RSMPI_DOUBLE_COMPLEX, 16),
            _ => (ffi::RSMPI_UINT8_T, 1),
        };
        let len = byte_len / size;
        if len <= BLOCK {
            return call(len as c_int, unit);
        }
        let (mut block, mut whole) = (zeroed(), zeroed());
        ffi::MPI_Type_contiguous(BLOCK as c_int, unit, &mut block);
        let counts = [len / BLOCK, len % BLOCK].map(|count| count as c_int);
        let starts = [0, (len / BLOCK * BLOCK * size) as ffi::MPI_Aint];
        ffi::MPI_Type_create_struct(
            2,
            counts.as_ptr(),
            starts.as_ptr(),
            [block, unit].as_ptr(),
            &mut whole,
        );
        ffi::MPI_Type_commit(&mut whole);
        let status = call(1, whole);
        ffi::MPI_Type_free(&mut whole);
        ffi::MPI_Type_free(&mut block);
        status
    }
}

fn check(attempt: &str, status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    let (mut text, mut len) = ([0 as c_char; ffi::MPI_MAX_ERROR_STRING as usize + 1], 0);
    // SAFETY: there is room for the longest text, and a terminator after it.
    let text = unsafe {
        ffi::MPI_Error_string(status, text.as_mut_ptr(), &mut len);
        CStr::from_ptr(text.as_ptr())
    };
    Err(error!(Mpi, "cannot {attempt}: {}", text.to_string_lossy()))
}

//! The one error type.

use cluda_hal::{self as hal, DeviceInfo, ErrorKind};
use std::fmt::{self, Debug, Display};
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Arc;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It prints as a sentence with the values involved.
///
/// ```
/// # use cluda::{Error, prelude::*};
/// # let device = Device::from_config()?;
/// match Array::<f32>::zeros(&device, [1 << 50]) {
///     Err(Error::OutOfMemory { .. }) => println!("use a smaller batch"),
///     other => panic!("{other:?}"),
/// }
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each `message` is the text that the error prints")]
pub enum Error {
    /// A setting or a device selector is malformed.
    #[error("{message}")]
    #[non_exhaustive]
    Config { message: String },

    /// No device that was asked for could be opened.
    #[error("{message}")]
    #[non_exhaustive]
    NoDevice { message: String },

    /// Shapes do not fit together, or a shape is impossible.
    #[error("{message}")]
    #[non_exhaustive]
    Shape { message: String },

    /// An index or an axis is out of range.
    #[error("{message}")]
    #[non_exhaustive]
    Index { message: String },

    /// Some other argument cannot be used.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid { message: String },

    /// A matrix is singular, is not positive definite or is not finite, or its factorisation failed in another way.
    #[error("{message}")]
    #[non_exhaustive]
    Linalg { message: String },

    /// The device lacks something that the call needs.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported { message: String },

    /// Memory ran out. The device still works.
    #[error("{message}")]
    #[non_exhaustive]
    OutOfMemory { message: String },

    /// A kernel that ran earlier has faulted, and the device accepts no more work.
    #[error("{message}")]
    #[non_exhaustive]
    DeviceLost { message: String },

    /// The device's compiler rejected a kernel.
    #[error("{message}")]
    #[non_exhaustive]
    Compile { message: String },

    /// A file could not be read or written, or does not hold what it should.
    #[error("{message}")]
    #[non_exhaustive]
    File { message: String },

    /// A message between ranks has the wrong size, or MPI or another rank has failed.
    #[error("{message}")]
    #[non_exhaustive]
    Mpi { message: String },

    /// The driver failed for another reason.
    #[error("{message}")]
    #[non_exhaustive]
    Driver { message: String },

    /// An error of your own, from [`Error::other`].
    #[error(transparent)]
    Other(OtherError),
}

/// What [`Error::other`] was given.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct OtherError(Arc<dyn std::error::Error + Send + Sync>);

impl OtherError {
    /// The error, if it has this type.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }
}

/// An [`Error`] from a call that was given something to keep, and hands it back. `?` turns it into the
/// error alone.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<T> {
    error: Error,
    value: Box<T>,
}

impl<T> Refused<T> {
    pub(crate) fn new(error: Error, value: T) -> Self {
        Self { error, value: Box::new(value) }
    }

    /// Tries a call on a value, and gives both unless it fails.
    pub(crate) fn unless<R>(value: T, call: impl FnOnce(&T) -> Result<R>) -> Result<(T, R), Self> {
        match call(&value) {
            Ok(result) => Ok((value, result)),
            Err(error) => Err(Self::new(error, value)),
        }
    }

    /// Why the call failed.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// What the call was given.
    pub fn into_inner(self) -> T {
        *self.value
    }
}

impl<T> Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(&self.error, f)
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

/// Makes an error of one kind from a format string.
macro_rules! error {
    ($kind:ident, $($format:tt)*) => {
        $crate::Error::$kind { message: format!($($format)*) }
    };
}

/// Returns an error of one kind unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($format:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($kind, $($format)*));
        }
    };
}

pub(crate) use {ensure, error};

/// Runs `body`, and then `end` however that went. The first failure is the one that counts.
pub(crate) fn finally<R>(
    body: impl FnOnce() -> Result<R>,
    end: impl FnOnce() -> Result<()>,
) -> Result<R> {
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    let ended = end();
    result
        .unwrap_or_else(|panic| panic::resume_unwind(panic))
        .and_then(|value| ended.map(|()| value))
}

impl Error {
    /// An error or a message of your own, to return from a closure or a [`LinearOperator`](crate::solver::LinearOperator).
    ///
    /// ```
    /// # use cluda::Error;
    /// let error = Error::other("x".parse::<u8>().unwrap_err());
    /// let Error::Other(own) = &error else { panic!() };
    /// assert!(own.downcast_ref::<std::num::ParseIntError>().is_some());
    /// assert_eq!(Error::other("it diverged").to_string(), "it diverged");
    /// ```
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(OtherError(error.into().into()))
    }

    /// Adds which operation of an expression it came from, since it is returned by a later call.
    #[cold]
    pub(crate) fn placed(mut self, operation: &str, place: &Location<'_>) -> Self {
        if let Self::Shape { message } | Self::Index { message } | Self::Invalid { message } =
            &mut self
        {
            *message += &format!(" (in `{operation}` at {place})");
        }
        self
    }

    /// A back end's failure to do `attempt`, which reads on from "cannot".
    #[cold]
    pub(crate) fn from_hal(cause: hal::Error, attempt: impl Display, device: &DeviceInfo) -> Self {
        let failed = format!("cannot {attempt} on {device}");
        match cause.kind() {
            ErrorKind::DeviceLost => error!(
                DeviceLost,
                "a kernel that ran earlier on {device} has faulted ({cause}), which came to light \
                 at an attempt to {attempt}: the device is unusable until the process restarts"
            ),
            ErrorKind::OutOfMemory => error!(OutOfMemory, "{failed}: out of memory ({cause})"),
            ErrorKind::Compile => error!(Compile, "{failed}:\n{cause}"),
            ErrorKind::Unavailable => error!(Unsupported, "{failed}: {cause}"),
            ErrorKind::Invalid => error!(Invalid, "{failed}: {cause}"),
            _ => error!(Driver, "{failed}: {cause}"),
        }
    }
}

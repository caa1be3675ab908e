//! What a back end reports when a call fails.

/// The result of a call to a back end.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: a kind to act on, and a sentence for people.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The classes of failure that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A driver, compiler or device is missing, or too old.
    Unavailable,
    /// The device or the driver has run out of memory.
    OutOfMemory,
    /// Earlier work has faulted, and the device accepts no more.
    DeviceLost,
    /// The compiler rejected a program. The message is its log.
    Compile,
    /// The caller asked for something impossible.
    Invalid,
    /// The driver failed for another reason.
    Driver,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

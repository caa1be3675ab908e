//! Exchanges arrays and their memory with other libraries, and with files.

mod dlpack;
mod foreign;
#[cfg(feature = "mtx")]
pub(crate) mod mtx;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "npy")]
mod npy;
mod raw;

pub use dlpack::DlPack;
pub use foreign::Foreign;
pub use raw::Raw;

//! A CUDA driver that has every entry point, and fails them all with the status in `STAND_IN_STATUS`.
#![allow(non_snake_case)]

macro_rules! entry_points {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            std::env::var("STAND_IN_STATUS").ok().and_then(|status| status.parse().ok()).unwrap_or(100)
        }
    )*};
}

include!("../../backend-cuda/src/entry_points.rs");

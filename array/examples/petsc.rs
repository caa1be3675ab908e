//! Changes a PETSc vector in place, and has PETSc read it back: `petsc [LIBRARY]`.
//!
//! Debian's PETSc has host vectors only, so this runs on the CPU device. With a PETSc built for CUDA,
//! use `VecCUDAGetArray` and `Foreign::cuda` in the same way.

use cluda::prelude::*;
use libloading::{Library, Symbol};
use std::ffi::{OsString, c_int, c_void};
use std::{error::Error, process::ExitCode, ptr};

const LEN: usize = 1000;
const NORM_1: c_int = 0;

type Handle = *mut c_void;

/// Calls a function of PETSc's, whose parameters have the types of the arguments.
macro_rules! petsc {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let function: Symbol<unsafe extern "C" fn($($type),*) -> c_int> = $library.get(stringify!($name))?;
        match function($($argument),*) {
            0 => {}
            code => Err(format!("{} returned {code}", stringify!($name)))?,
        }
    }};
}

/// PETSc with `f64` scalars and 32-bit indices. It is opened at run time, so this builds without it.
fn load() -> Result<&'static Library, Box<dyn Error>> {
    let usual = (15..30)
        .rev()
        .map(|minor| format!("libpetsc_real.so.3.{minor}"))
        .chain(["libpetsc.so".into()]);
    let names: Vec<_> =
        std::env::args_os().nth(1).map_or(usual.map(OsString::from).collect(), |name| vec![name]);
    // SAFETY: loading PETSc runs only its own initialisers.
    let library = names.iter().find_map(|name| unsafe { Library::new(name) }.ok());
    Ok(Box::leak(Box::new(library.ok_or("cannot load PETSc: install it, or name its library")?)))
}

fn run() -> Result<(), Box<dyn Error>> {
    let (library, device) = (load()?, Device::open("opencl:cpu")?);
    println!("PETSc's vector is in the host's memory, so this runs on {device}");
    let (mut vector, mut values): (Handle, *mut f64) = (ptr::null_mut(), ptr::null_mut());
    let (mut before, mut after) = (0.0, 0.0);

    // SAFETY: each call has PETSc's signature, and PETSc leaves the values alone until they are restored.
    unsafe {
        petsc!(library, PetscInitializeNoArguments());
        let this_process = library.get::<*const Handle>("PETSC_COMM_WORLD")?.read();
        petsc!(library, VecCreateSeq(this_process => Handle, LEN as c_int => c_int, &mut vector => &mut Handle));
        petsc!(library, VecSet(vector => Handle, 2.0 => f64));
        petsc!(library, VecNorm(vector => Handle, NORM_1 => c_int, &mut before => &mut f64));

        // PETSc remembers that norm until it gets its values back.
        petsc!(library, VecGetArray(vector => Handle, &mut values => &mut *mut f64));
        let restore =
            *library.get::<unsafe extern "C" fn(usize, &mut usize) -> c_int>("VecRestoreArray")?;
        let (owner, mut address) = (vector as usize, values as usize);
        let memory = Foreign::host(values.cast(), 8 * LEN).on_release(move |written| {
            println!(
                "restoring the vector (written: {written}, status {})",
                restore(owner, &mut address)
            );
        });
        let mut v = Array::<f64>::from_foreign(&device, memory, [LEN])?;
        v.cumsum_in_place(0)?;
        v.release()?;

        petsc!(library, VecNorm(vector => Handle, NORM_1 => c_int, &mut after => &mut f64));
        petsc!(library, VecDestroy(&mut vector => &mut Handle));
        petsc!(library, PetscFinalize());
    }
    println!("PETSc's norm was {before}, and of the running sums it is {after}");
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("petsc: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

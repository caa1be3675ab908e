//! An NVRTC whose output is a line that says what was asked of it: `CUBIN for sm_90 from NVRTC 12.8`.
//!
//! Each copy reads `version` and `archs` from files of those names beside it, so that one process can
//! find several that differ.
#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int};
use std::{fs, mem, path::Path, slice};

const SUCCESS: c_int = 0;

/// What a program's handle points to.
#[derive(Default)]
struct Program {
    arch: String,
}

/// The text of a file in this library's folder.
fn beside(name: &str) -> String {
    // SAFETY: the address is in this library, so the loader gives its path as a terminated string.
    let library = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        assert_ne!(libc::dladdr(beside as *const _, &mut found), 0);
        CStr::from_ptr(found.dli_fname).to_string_lossy()
    };
    fs::read_to_string(Path::new(&*library).with_file_name(name)).expect("a file of the test's")
}

fn numbers(name: &str) -> Vec<c_int> {
    beside(name).split([' ', '.']).map(|number| number.parse().expect("a number")).collect()
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: &mut c_int, minor: &mut c_int) -> c_int {
    [*major, *minor] = numbers("version").try_into().expect("two numbers");
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetNumSupportedArchs(count: &mut c_int) -> c_int {
    *count = numbers("archs").len() as c_int;
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetSupportedArchs(out: *mut c_int) -> c_int {
    let archs = numbers("archs");
    // SAFETY: the caller has made room for as many as it was told of.
    unsafe { out.copy_from(archs.as_ptr(), archs.len()) };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCreateProgram(program: &mut Option<Box<Program>>) -> c_int {
    *program = Some(Box::default());
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcDestroyProgram(program: &mut Option<Box<Program>>) -> c_int {
    *program = None;
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCompileProgram(
    program: &mut Program,
    count: c_int,
    flags: *const *const c_char,
) -> c_int {
    // SAFETY: the caller gives that many flags.
    for &flag in unsafe { slice::from_raw_parts(flags, count as usize) } {
        // SAFETY: each is a terminated string.
        let flag = unsafe { CStr::from_ptr(flag) }.to_string_lossy();
        program.arch += flag.strip_prefix("-arch=").unwrap_or_default();
    }
    SUCCESS
}

/// Defines the two calls that fetch each kind of output.
macro_rules! outputs {
    ($($kind:literal: $size:ident $bytes:ident,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $size(program: &Program, size: &mut usize) -> c_int {
            *size = output($kind, &program.arch).len();
            SUCCESS
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $bytes(program: &Program, out: *mut u8) -> c_int {
            let text = output($kind, &program.arch);
            // SAFETY: the caller has made room for as many bytes as it was told of.
            unsafe { out.copy_from(text.as_ptr(), text.len()) };
            SUCCESS
        }
    )*};
}

outputs! {
    "CUBIN": nvrtcGetCUBINSize nvrtcGetCUBIN,
    "PTX": nvrtcGetPTXSize nvrtcGetPTX,
}

fn output(kind: &str, arch: &str) -> String {
    format!("{kind} for {arch} from NVRTC {}", beside("version"))
}

/// Defines calls that the back end looks up, but makes only for templates and after failures.
macro_rules! never_called {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            unreachable!("the stand-in has no {}", stringify!($name));
        }
    )*};
}

never_called! {
    nvrtcGetErrorString nvrtcGetProgramLogSize nvrtcGetProgramLog
    nvrtcAddNameExpression nvrtcGetLoweredName
}

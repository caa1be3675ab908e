//! NVIDIA's run-time compiler. It needs no GPU and no driver.
//!
//! cudarc's binding is tied to one toolkit version and panics without it, so this has its own.

mod choice;
mod search;
mod target;

pub(crate) use choice::Needs;

use cluda_hal::{BuildOptions, Error, ErrorKind, FloatMode, Result};
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{mem, path::Path, ptr, sync::Arc};
use target::{Target, Version};

/// The first version with `--minimal`, which leaves textures, surfaces and the device's runtime API undeclared.
const FIRST_WITH_MINIMAL: Version = (12, 4);

type Handle = *mut c_void;
type Names = *const *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

macro_rules! functions {
    ($($field:ident = $symbol:literal: $signature:ty;)*) => {
        #[derive(Debug)]
        struct Functions { $($field: $signature),* }

        impl Functions {
            /// # Safety
            /// `library` is NVRTC, and outlives the result.
            unsafe fn find(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures in `nvrtc.h`.
                unsafe { Ok(Self { $($field: *library.get($symbol)?),* }) }
            }
        }
    };
}

functions! {
    version = "nvrtcVersion": unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    count_archs = "nvrtcGetNumSupportedArchs": unsafe extern "C" fn(*mut c_int) -> c_int;
    list_archs = "nvrtcGetSupportedArchs": unsafe extern "C" fn(*mut u32) -> c_int;
    describe = "nvrtcGetErrorString": unsafe extern "C" fn(c_int) -> *const c_char;
    create = "nvrtcCreateProgram":
        unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Names, Names) -> c_int;
    destroy = "nvrtcDestroyProgram": unsafe extern "C" fn(*mut Handle) -> c_int;
    compile = "nvrtcCompileProgram": unsafe extern "C" fn(Handle, c_int, Names) -> c_int;
    add_name = "nvrtcAddNameExpression": unsafe extern "C" fn(Handle, *const c_char) -> c_int;
    lowered_name = "nvrtcGetLoweredName":
        unsafe extern "C" fn(Handle, *const c_char, *mut *const c_char) -> c_int;
    log_size = "nvrtcGetProgramLogSize": GetSize;
    log = "nvrtcGetProgramLog": GetBytes;
    cubin_size = "nvrtcGetCUBINSize": GetSize;
    cubin = "nvrtcGetCUBIN": GetBytes;
    ptx_size = "nvrtcGetPTXSize": GetSize;
    ptx = "nvrtcGetPTX": GetBytes;
}

/// A loaded NVRTC library.
#[derive(Debug)]
pub struct Nvrtc {
    functions: Functions,
    version: Version,
    /// The compute capabilities that it has code generators for.
    archs: Vec<u32>,
}

/// What the compiler made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// A CUBIN, or PTX.
    pub binary: Vec<u8>,
    /// The symbol for the name expression, if there was one.
    pub symbol: Option<CString>,
}

impl Nvrtc {
    /// Loads the library at or under `path`. Without one, searches the usual installations.
    ///
    /// # Errors
    /// If no usable library is found.
    pub fn load(path: Option<&Path>) -> Result<Arc<Self>> {
        Needs::default().choose(path)
    }

    /// Like [`load`](Self::load), but passes over versions that cannot compile for a compute
    /// capability (90 for 9.0).
    ///
    /// # Errors
    /// If none can. The error says what to install.
    pub fn load_for(path: Option<&Path>, capability: u32) -> Result<Arc<Self>> {
        Needs { capability: Some(capability), driver: None }.choose(path)
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: these libraries are NVIDIA's, or ones that the user has named as such. They stay
        // loaded, and `archs` has the length that NVRTC asks for.
        unsafe {
            let library = Library::new(path)?;
            let functions = Functions::find(&library)?;
            let builtins = search::builtins_beside(path).filter_map(|p| Library::new(p).ok());
            // NVRTC is not made to be unloaded.
            for loaded in builtins.chain([library]) {
                mem::forget(loaded);
            }
            let (mut major, mut minor, mut count) = (0, 0, 0);
            (functions.version)(&mut major, &mut minor);
            (functions.count_archs)(&mut count);
            let mut archs = vec![0; count.max(0) as usize];
            (functions.list_archs)(archs.as_mut_ptr());
            Ok(Self { functions, version: (major, minor), archs })
        }
    }

    /// The major and minor version.
    pub fn version(&self) -> (i32, i32) {
        self.version
    }

    /// What to compile to for a compute capability, or why there is nothing.
    fn target(&self, capability: u32) -> Result<Target, String> {
        let (major, minor) = self.version;
        Target::choose(&self.archs, capability)
            .ok_or_else(|| format!("NVRTC {major}.{minor} cannot compile for sm_{capability}"))
    }

    /// Compiles CUDA C++ for a compute capability (90 for 9.0), to a binary that the driver loads.
    ///
    /// # Errors
    /// If the compiler rejects the source, with its log as the message.
    pub fn compile(
        &self,
        source: &str,
        options: &BuildOptions,
        capability: u32,
    ) -> Result<Compiled> {
        let f = &self.functions;
        let target = self.target(capability).map_err(|problem| {
            let advice = Needs { capability: Some(capability), driver: None }.advice();
            Error::new(ErrorKind::Unavailable, format!("{problem}: {advice}"))
        })?;
        let (arch, size, bytes) = match target {
            _ if options.exact_architecture => {
                (format!("-arch=sm_{capability}a"), f.cubin_size, f.cubin)
            }
            Target::Cubin(arch) => (format!("-arch=sm_{arch}"), f.cubin_size, f.cubin),
            Target::Ptx(arch) => (format!("-arch=compute_{arch}"), f.ptx_size, f.ptx),
        };
        let floats = match options.floats {
            FloatMode::Exact => Some("--fmad=false"),
            FloatMode::Fast => Some("--use_fast_math"),
            _ => None,
        };
        let minimal = options.uses_few_built_ins && self.version >= FIRST_WITH_MINIMAL;
        let flags = [arch.as_str()].into_iter().chain(floats).chain(minimal.then_some("--minimal"));
        let flags = flags.chain(options.has_unmarked_functions.then_some("-default-device"));
        let flags = flags.chain(options.flags.iter().map(String::as_str));
        let flags = flags.map(c_string).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();

        let unit = Unit::new(self, &c_string(&with_ascii_names(source))?)?;
        let expression = options.name_expression.as_deref().map(c_string).transpose()?;
        if let Some(expression) = &expression {
            // SAFETY: the program is alive, and the string is terminated.
            self.check(unsafe { (f.add_name)(unit.handle, expression.as_ptr()) })?;
        }
        // SAFETY: the program is alive, and `pointers` holds that many terminated strings.
        let status =
            unsafe { (f.compile)(unit.handle, pointers.len() as c_int, pointers.as_ptr()) };
        if let Err(error) = self.check(status) {
            let log = unit.fetch(f.log_size, f.log)?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            return Err(if log.is_empty() { error } else { Error::new(ErrorKind::Compile, log) });
        }
        let symbol = expression.map(|expression| unit.symbol(&expression)).transpose()?;
        Ok(Compiled { binary: unit.fetch(size, bytes)?, symbol })
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static, terminated string for any status.
        let name = unsafe { CStr::from_ptr((self.functions.describe)(status)) };
        Err(Error::new(ErrorKind::Driver, format!("NVRTC returned {}", name.to_string_lossy())))
    }
}

/// One translation unit in the compiler.
struct Unit<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl<'a> Unit<'a> {
    fn new(nvrtc: &'a Nvrtc, source: &CStr) -> Result<Self> {
        let (mut handle, name, none) = (ptr::null_mut(), c"kernel.cu".as_ptr(), ptr::null());
        // SAFETY: both strings are terminated, and there are no headers.
        nvrtc.check(unsafe {
            (nvrtc.functions.create)(&mut handle, source.as_ptr(), name, 0, none, none)
        })?;
        Ok(Self { nvrtc, handle })
    }

    fn symbol(&self, expression: &CStr) -> Result<CString> {
        let mut name = ptr::null();
        // SAFETY: the program is alive, and on success `name` is a terminated string that it owns.
        unsafe {
            self.nvrtc.check((self.nvrtc.functions.lowered_name)(
                self.handle,
                expression.as_ptr(),
                &mut name,
            ))?;
            Ok(CStr::from_ptr(name).into())
        }
    }

    fn fetch(&self, size: GetSize, bytes: GetBytes) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive.
        self.nvrtc.check(unsafe { size(self.handle, &mut len) })?;
        let mut out = vec![0; len];
        // SAFETY: `out` has the size that NVRTC has just asked for.
        self.nvrtc.check(unsafe { bytes(self.handle, out.as_mut_ptr()) })?;
        Ok(out)
    }
}

impl Drop for Unit<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and is not used again.
        unsafe { (self.nvrtc.functions.destroy)(&mut self.handle) };
    }
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| {
        Error::new(ErrorKind::Invalid, "kernel source, a name or an option holds a zero byte")
    })
}

/// NVRTC takes a letter beyond ASCII in a name only as an escape, which means the same in a string too.
fn with_ascii_names(source: &str) -> String {
    let mut escaped = String::with_capacity(source.len());
    for line in source.split_inclusive('\n') {
        let names_a_file = line.trim_start().starts_with('#') && line.contains("include");
        for character in line.chars() {
            if character.is_ascii() || !character.is_alphanumeric() || names_a_file {
                escaped.push(character);
            } else {
                escaped += &format!("\\U{:08X}", u32::from(character));
            }
        }
    }
    escaped
}

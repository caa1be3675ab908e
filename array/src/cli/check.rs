//! `cluda check`.

use super::Outcome;
use crate::files::read_at_most;
use crate::{
    Api, Config, Device, DeviceId, DeviceInfo, DeviceKind, Error, Result, Source, backend,
};
use cluda_hal::{ErrorKind, FloatMode};
use cluda_kernels::plan;
use cluda_kernels::plan::Target;
use cluda_kernels::user::{decode, explain};
use std::io::Write;
use std::path::PathBuf;

const MAX_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// CLUDA text. Its includes are looked for beside it.
    file: PathBuf,
    /// Checks this back end alone, and fails if its compiler is missing.
    #[arg(long, value_parser = ["cuda", "opencl"], ignore_case = true)]
    backend: Option<String>,
    /// The compute capability to compile for: 90 is 9.0.
    #[arg(long, default_value_t = 80)]
    arch: u32,
    /// Defines a macro.
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Another folder to look for includes in.
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Reads the file as a template, and sets one of its variables.
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

enum Verdict {
    Compiles(String),
    Fails(String),
    NoCompiler(String),
}

pub(super) fn run(out: &mut dyn Write, arguments: &Arguments) -> Outcome {
    let (source, config, file) =
        (arguments.source()?, Config::discover()?, arguments.file.display());
    let is_wanted = |api: &Api| {
        arguments.backend.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&api.to_string()))
    };
    let (mut checked, mut failed) = (false, false);
    for api in backend::APIS.into_iter().filter(is_wanted) {
        let verdict = match api {
            Api::Cuda => for_cuda(&source, arguments.arch, &config),
            _ => for_opencl(&source, &config),
        };
        match verdict {
            Verdict::Compiles(target) => {
                writeln!(out, "{api}: compiles for {target}")?;
                checked = true;
            }
            Verdict::NoCompiler(why) => writeln!(out, "{api}: not checked: {why}")?,
            Verdict::Fails(log) => {
                // Editors can then go to the line.
                let log = log
                    .replace("source(", &format!("{file}("))
                    .replace(" of the source: ", ": ")
                    .replace("source:", &format!("{file}:"));
                writeln!(out, "{api}: fails:\n{log}")?;
                failed = true;
            }
        }
    }
    match (failed, checked) {
        (true, _) => Err(format!("{file} does not compile").into()),
        (_, false) => Err(format!("there is no compiler to check {file} with").into()),
        _ => Ok(()),
    }
}

impl Arguments {
    fn source(&self) -> Result<Source, String> {
        let bytes = read_at_most(&self.file, MAX_BYTES)
            .map_err(|cause| format!("cannot read {}: {cause}", self.file.display()))?;
        let text = decode(&bytes);
        let mut source =
            if self.set.is_empty() { Source::new(&text) } else { Source::template(&text) };
        for setting in &self.set {
            let (name, value) = setting
                .split_once('=')
                .ok_or_else(|| format!("`--set {setting}` needs a value, as in T=float"))?;
            source = match value.parse::<i64>() {
                Ok(number) => source.set(name, number),
                Err(_) => source.set(name, value),
            };
        }
        for (name, value) in
            self.define.iter().map(|define| define.split_once('=').unwrap_or((define, "1")))
        {
            source = source.define(name, value);
        }
        Ok(self
            .file
            .parent()
            .into_iter()
            .chain(self.include.iter().map(PathBuf::as_path))
            .fold(source, Source::include_dir))
    }
}

fn for_cuda(source: &Source, capability: u32, config: &Config) -> Verdict {
    let mut info = DeviceInfo::new(DeviceId::new(Api::Cuda, 0, 0), "", DeviceKind::Gpu);
    info.set_compute_capability(capability / 10, capability % 10);
    (info.fp64, info.atomics64) = (true, true);
    let text = match source
        .assemble(&info, &Target::new(&info, plan::KernelShape::best_for(&info), FloatMode::Native))
    {
        Ok(assembled) => assembled.text,
        Err(error) => return Verdict::Fails(error.to_string()),
    };
    match backend::compile_for_cuda(&text, capability, config) {
        Ok(()) => Verdict::Compiles(format!("sm_{capability}")),
        Err(cause) if cause.kind() == ErrorKind::Unavailable => {
            Verdict::NoCompiler(cause.to_string())
        }
        Err(cause) => Verdict::Fails(explain(&cause.to_string(), &text)),
    }
}

/// OpenCL compiles only for a device: the configured one if it is OpenCL's, and otherwise the best.
fn for_opencl(source: &Source, config: &Config) -> Verdict {
    let mut device = config.device.clone();
    device.retain(|selector| selector.trim().to_lowercase().starts_with("opencl"));
    device.extend(device.is_empty().then(|| "opencl".into()));
    match Device::select(&Config { device, ..config.clone() }, 0)
        .and_then(|device| device.compile(source).map(|_| device))
    {
        Ok(device) => Verdict::Compiles(device.to_string()),
        Err(Error::NoDevice { message }) => Verdict::NoCompiler(message),
        Err(error) => Verdict::Fails(error.to_string()),
    }
}

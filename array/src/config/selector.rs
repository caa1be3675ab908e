//! The language that names devices: `auto`, `cuda:1`, `opencl:gpu`, `opencl:nvidia`…

use crate::Result;
use crate::error::error;
use cluda_hal::{Api, DeviceInfo, DeviceKind};

/// A set of devices, in order of preference.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Selector {
    api: Option<Api>,
    filter: Filter,
}

#[derive(Debug, PartialEq, Eq)]
enum Filter {
    Any,
    Kind(DeviceKind),
    Platform(usize),
    Place { platform: usize, index: usize },
    Name(String),
}

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let malformed = |why: &str| {
            error!(
                Config,
                "{text:?} is not a device selector: {why}. Selectors look like auto, cuda, cuda:1, \
                 opencl, opencl:gpu, opencl:cpu, opencl:0:1 or opencl:nvidia"
            )
        };
        let lower = text.to_lowercase();
        let parts: Vec<_> = lower.split(':').map(str::trim).collect();
        let api = match parts[..] {
            ["auto"] => None,
            ["cuda", ..] => Some(Api::Cuda),
            ["opencl", ..] => Some(Api::OpenCl),
            ["auto", ..] => return Err(malformed("nothing can follow auto")),
            _ => return Err(malformed("it names no back end")),
        };
        let number =
            |part: &str| part.parse().map_err(|_| malformed(&format!("{part:?} is not a number")));
        let filter = match (api, &parts[1..]) {
            (_, []) => Filter::Any,
            (_, [""]) => return Err(malformed("nothing follows the colon")),
            (_, ["gpu"]) => Filter::Kind(DeviceKind::Gpu),
            (_, ["cpu"]) => Filter::Kind(DeviceKind::Cpu),
            (_, ["accelerator"]) => Filter::Kind(DeviceKind::Accelerator),
            (_, [name]) if name.parse::<i128>().is_err() => Filter::Name((*name).into()),
            (Some(Api::Cuda), [index]) => Filter::Place { platform: 0, index: number(index)? },
            (_, [platform]) => Filter::Platform(number(platform)?),
            (Some(Api::OpenCl), [platform, index]) => {
                Filter::Place { platform: number(platform)?, index: number(index)? }
            }
            _ => return Err(malformed("it has too many parts")),
        };
        Ok(Self { api, filter })
    }

    pub(crate) fn allows(&self, api: Api) -> bool {
        self.api.is_none_or(|own| own == api)
    }

    /// Those of one back end's devices that match, the best first.
    pub(crate) fn choose(&self, mut devices: Vec<DeviceInfo>) -> Vec<DeviceInfo> {
        devices.retain(|info| match &self.filter {
            Filter::Any => true,
            Filter::Kind(kind) => info.kind == *kind,
            Filter::Platform(platform) => info.id.platform == *platform,
            Filter::Place { platform, index } => {
                (info.id.platform, info.id.index) == (*platform, *index)
            }
            Filter::Name(part) => [&info.name, &info.vendor, &info.platform]
                .iter()
                .any(|name| name.to_lowercase().contains(part)),
        });
        devices.sort_by_key(|info| match info.kind {
            DeviceKind::Gpu => u8::from(info.shares_host_memory),
            DeviceKind::Cpu => 2,
            _ => 3,
        });
        devices
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cluda_hal::DeviceId;

    fn chosen(selector: &str) -> Vec<String> {
        let device = |platform, index, name, kind| {
            DeviceInfo::new(DeviceId::new(Api::OpenCl, platform, index), name, kind)
        };
        let devices = vec![
            device(0, 0, "pthread", DeviceKind::Cpu),
            device(1, 0, "NVIDIA H100", DeviceKind::Gpu),
            device(1, 1, "NVIDIA T4", DeviceKind::Gpu),
        ];
        let chosen = Selector::parse(selector).unwrap().choose(devices);
        chosen.into_iter().map(|info| info.name).collect()
    }

    #[test]
    fn a_gpu_is_preferred_to_a_cpu_that_is_listed_first() {
        assert_eq!(chosen("auto"), ["NVIDIA H100", "NVIDIA T4", "pthread"]);
        assert_eq!(chosen("opencl"), chosen("auto"));
    }

    #[test]
    fn each_form_picks_its_devices() {
        assert_eq!(chosen(" OpenCL : CPU "), ["pthread"]);
        assert_eq!(chosen("opencl:0"), ["pthread"]);
        assert_eq!(chosen("opencl:1:1"), ["NVIDIA T4"]);
        assert_eq!(chosen("opencl:Nvidia"), chosen("opencl:gpu"));
        assert_eq!(chosen("opencl:h100"), ["NVIDIA H100"]);
        assert!(chosen("opencl:2").is_empty());
    }

    #[test]
    fn letter_case_and_blanks_change_no_selector() {
        let mut rng = fastrand::Rng::with_seed(1);
        let selectors = ["auto", "cuda:1", "opencl:gpu", "opencl:1:0", "opencl:nvidia h100"];
        for plain in selectors.repeat(100) {
            let mut typed = String::new();
            for part in plain.split_inclusive(':') {
                typed += ["", " ", "\t"][rng.usize(..3)];
                typed.extend(
                    part.chars().map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c }),
                );
            }
            typed += ["", " ", "\r\n"][rng.usize(..3)];
            assert_eq!(Selector::parse(&typed).unwrap(), Selector::parse(plain).unwrap());
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in
            ["", "gpu", "auto:gpu", "cuda:", "cuda:-1", "cuda:0:0", "opencl:a:b", "opencl:0:0:0"]
        {
            let error = Selector::parse(text).unwrap_err().to_string();
            assert!(error.starts_with(&format!("{text:?} is not a device selector")), "{error}");
        }
    }
}

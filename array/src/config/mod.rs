//! Settings: which device to open, and how to use it.

mod file;
mod forms;
pub(crate) mod selector;

pub use forms::{KernelShape, ProductForm};

use crate::Result;
use crate::error::error;
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use std::env;
use std::path::PathBuf;
use std::str::FromStr;

/// The settings of a [`Device`](crate::Device), to keep inside an application's own.
///
/// Its fields are the keys of `cluda.toml`. All are optional.
///
/// ```
/// #[derive(serde::Deserialize)]
/// struct Settings {
///     compute: cluda::Config,
/// }
///
/// let text = "[compute]\ndevice = ['cuda', 'opencl']\npool_limit = '4 GiB'";
/// let settings: Settings = toml::from_str(text).unwrap();
/// let device = cluda::Device::with_config(&settings.compute)?;
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// [Selectors](crate::Device::open), of which the first that opens is used. None means `auto`.
    #[serde(deserialize_with = "one_or_more")]
    pub device: Vec<String>,
    /// The most bytes that the device's pool may hold, in use or idle. It can be written as a number
    /// or as text such as `"4 GiB"`. All handles of a device share its pool, and so this limit.
    #[serde(deserialize_with = "byte_count")]
    pub pool_limit: Option<u64>,
    /// Forces a form of kernel, instead of the best for the device.
    pub kernel_shape: Option<KernelShape>,
    /// Forces a form of matrix product, instead of the quickest for each.
    pub product_form: Option<ProductForm>,
    /// Lets compilers contract and approximate float arithmetic, and flush subnormals.
    pub fast_math: bool,
    /// Waits for each kernel, and prints its time and bandwidth to standard error.
    pub profile: bool,
    /// Where compiled kernels are kept. By default it is `cluda` in the user's cache folder,
    /// or nowhere for PoCL, which keeps its own.
    pub cache_dir: Option<PathBuf>,
    /// A folder to which the source of each generated kernel is written.
    pub dump_dir: Option<PathBuf>,
    /// The NVRTC library, or a folder that it is installed in, if the usual places lack it.
    pub nvrtc: Option<PathBuf>,
}

impl Config {
    /// The settings in `cluda.toml`, with those of the environment over them.
    pub(crate) fn discover() -> Result<Self> {
        let mut config = Self::from_environment()?.or(file::discover()?);
        // In a `Config`, false is the same as unset, but the variable can also turn profiles off.
        config.profile = switch("CLUDA_PROFILE").unwrap_or(config.profile);
        Ok(config)
    }

    pub(crate) fn from_environment() -> Result<Self> {
        let devices = text("CLUDA_DEVICE").filter(|list| !list.trim().is_empty());
        Ok(Self {
            device: devices.iter().flat_map(|list| list.split(',')).map(String::from).collect(),
            kernel_shape: parsed("CLUDA_KERNEL_SHAPE")?,
            product_form: parsed("CLUDA_PRODUCT_FORM")?,
            profile: switch("CLUDA_PROFILE").unwrap_or(false),
            cache_dir: variable("CLUDA_CACHE_DIR"),
            dump_dir: variable("CLUDA_DUMP_DIR"),
            nvrtc: variable("CLUDA_NVRTC"),
            ..Self::default()
        })
    }

    /// These settings, with `other`'s wherever they have none.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            device: if self.device.is_empty() { other.device } else { self.device },
            pool_limit: self.pool_limit.or(other.pool_limit),
            kernel_shape: self.kernel_shape.or(other.kernel_shape),
            product_form: self.product_form.or(other.product_form),
            fast_math: self.fast_math || other.fast_math,
            profile: self.profile || other.profile,
            cache_dir: self.cache_dir.or(other.cache_dir),
            dump_dir: self.dump_dir.or(other.dump_dir),
            nvrtc: self.nvrtc.or(other.nvrtc),
        }
    }
}

/// An environment variable. An empty one counts as unset.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn text(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().into_owned())
}

fn parsed<T: FromStr<Err = crate::Error>>(name: &str) -> Result<Option<T>> {
    text(name)
        .map(|text| text.parse())
        .transpose()
        .map_err(|cause| error!(Config, "{name}: {cause}"))
}

/// An environment variable that turns something on or off.
pub(crate) fn switch(name: &str) -> Option<bool> {
    let text = text(name)?.trim().to_lowercase();
    Some(!["0", "false", "no", "off"].contains(&text.as_str()))
}

fn one_or_more<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "`device` must be a selector such as \"cuda\", or a list of them"
    )]
    enum Selectors {
        One(String),
        More(Vec<String>),
    }
    Ok(match Selectors::deserialize(input)? {
        Selectors::One(selector) => vec![selector],
        Selectors::More(selectors) => selectors,
    })
}

fn byte_count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    const EXPECTED: &str = "`pool_limit` must be a number of bytes, or text such as \"4 GiB\"";
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Count {
        Number(u64),
        Text(String),
    }
    match Option::deserialize(input).map_err(|_| de::Error::custom(EXPECTED))? {
        None => Ok(None),
        Some(Count::Number(bytes)) => Ok(Some(bytes)),
        Some(Count::Text(text)) => match text.trim().parse::<bytesize::ByteSize>() {
            Ok(size) => Ok(Some(size.as_u64())),
            Err(_) => Err(de::Error::custom(format!("{EXPECTED}, not {text:?}"))),
        },
    }
}

//! Finds and opens devices.

use super::compile::{Compiler, Memo, Planner, Words};
use super::context::Context;
use super::memory::MemoryUsage;
use super::recorder::check_not_recording;
use super::schedule::{Schedule, Tables};
use crate::backend;
use crate::config::selector::Selector;
use crate::error::error;
use crate::{Api, Config, DeviceId, DeviceInfo, Error, KernelShape, ProductForm, Result};
use cluda_hal::FloatMode;
use cluda_kernels::plan;
use cluda_kernels::plan::Target;
use std::fmt::{self, Write};
use std::sync::Arc;

/// Lists the devices of every back end whose driver is installed.
///
/// ```
/// for info in cluda::devices() {
///     println!("{info}");
/// }
/// ```
pub fn devices() -> Vec<DeviceInfo> {
    backend::APIS.into_iter().flat_map(|api| backend::devices(api).unwrap_or_default()).collect()
}

/// A handle to an open device. Clones are cheap.
///
/// Opening a device twice gives handles that share its memory and queues, so their arrays mix. The
/// device closes, waiting for its work, when its last handle and its last array have gone.
#[derive(Clone)]
pub struct Device(Arc<Handle>);

struct Handle {
    context: Arc<Context>,
    compiler: Compiler,
    tables: Arc<Tables>,
    schedules: Schedules,
    procedures: Procedures,
}

/// The schedules of the latest expressions, by their structure.
pub(crate) type Schedules = Memo<Words, Arc<Schedule>, 512>;
/// The same for factorisations. Fewer are kept, since each can have thousands of steps.
pub(crate) type Procedures = Memo<Words, Arc<Schedule>, 64>;

impl Device {
    /// Opens the device that the environment variable `CLUDA_DEVICE` selects, or else the one in
    /// `cluda.toml`, or else the best one found.
    ///
    /// The file is the one that `CLUDA_CONFIG` names, or the working directory's. It holds a
    /// [`Config`].
    ///
    /// # Errors
    /// If the settings are malformed or no such device opens. The error lists the devices.
    pub fn from_config() -> Result<Self> {
        Config::discover().and_then(|config| Self::select(&config, 0)).map_err(list_devices)
    }

    /// Opens the device that a selector names, in any letter case. It never falls back to another.
    ///
    /// | Selector | Device |
    /// | --- | --- |
    /// | `auto` | A CUDA device, else an OpenCL GPU, else a CPU |
    /// | `cuda`, `opencl` | That back end's best |
    /// | `cuda:1` | By number |
    /// | `opencl:0`, `opencl:0:1` | By platform, and by device within it |
    /// | `opencl:gpu`, `opencl:cpu`, `opencl:accelerator` | By kind |
    /// | `opencl:nvidia`, `cuda:h100` | By part of the device's, vendor's or platform's name |
    ///
    /// # Errors
    /// If the selector is malformed or no such device opens. The error lists the devices.
    pub fn open(selector: &str) -> Result<Self> {
        Self::with_config(&Config { device: vec![selector.into()], ..Config::default() })
    }

    /// Opens a device with these settings. Those that are unset come from the environment.
    ///
    /// # Errors
    /// If a selector is malformed or no such device opens. The error lists the devices.
    pub fn with_config(config: &Config) -> Result<Self> {
        let config = Config::from_environment().map(|rest| config.clone().or(rest));
        config.and_then(|config| Self::select(&config, 0)).map_err(list_devices)
    }

    /// Opens the device that Vulkan or another API knows by a UUID. The settings choose the back end, as they do for
    /// [`from_config`](Self::from_config).
    ///
    /// # Errors
    /// If no device that the settings allow has it. The error lists the devices.
    pub fn from_uuid(uuid: [u8; 16]) -> Result<Self> {
        let open = |config| Self::select_among(&config, 0, Some(uuid));
        Config::discover().and_then(open).map_err(list_devices)
    }

    /// Opens OpenCL devices of one platform in one context, so that [`split_across`] and `to_device` need
    /// not go through the host. Each selector takes the best device that an earlier one has not.
    ///
    /// The context is new, so arrays on these handles do not mix with those on any others.
    ///
    /// [`split_across`]: crate::Array::split_across
    ///
    /// # Errors
    /// If a selector finds no device, or the devices cannot share a context. The error lists the devices.
    pub fn open_together(selectors: &[&str]) -> Result<Vec<Self>> {
        let open = || {
            let config = Config::from_environment()?;
            let mut ids = Vec::<DeviceId>::new();
            let all: Vec<_> = backend::devices(Api::OpenCl).unwrap_or_default();
            for text in selectors {
                let selector = Selector::parse(text)?;
                let found = selector
                    .choose(all.clone())
                    .into_iter()
                    .find(|info| selector.allows(Api::OpenCl) && !ids.contains(&info.id));
                let missing = || {
                    error!(
                        NoDevice,
                        "only OpenCL devices can share a context, and no other matches {text:?}"
                    )
                };
                ids.push(found.ok_or_else(missing)?.id);
            }
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            let contexts = Context::open_together(&ids)
                .map_err(|cause| error!(NoDevice, "cannot open {selectors:?} together: {cause}"))?;
            contexts.into_iter().map(|context| Self::new(context, &config)).collect()
        };
        open().map_err(list_devices)
    }

    /// Opens the first device that the settings allow. Where several are as good, it takes the one
    /// numbered `turn` among them, counting round.
    pub(crate) fn select(config: &Config, turn: usize) -> Result<Self> {
        Self::select_among(config, turn, None)
    }

    fn select_among(config: &Config, turn: usize, uuid: Option<[u8; 16]>) -> Result<Self> {
        let with_uuid =
            uuid.map_or(String::new(), |uuid| format!(" with the UUID {}", uuid_text(uuid)));
        let auto = ["auto".into()];
        let texts = if config.device.is_empty() { &auto } else { &config.device[..] };
        let selectors =
            texts.iter().map(|text| Selector::parse(text)).collect::<Result<Vec<_>>>()?;
        let mut reasons = String::new();
        for (selector, text) in selectors.iter().zip(texts) {
            for api in backend::APIS.into_iter().filter(|&api| selector.allows(api)) {
                let candidates = match backend::devices(api) {
                    Ok(mut found) => {
                        found.retain(|info| uuid.is_none() || info.uuid == uuid);
                        rotate_best(selector.choose(found), turn)
                    }
                    Err(cause) => {
                        reasons += &format!("\n  {api}: {cause}");
                        continue;
                    }
                };
                if candidates.is_empty() {
                    reasons += &format!("\n  {api}: no device matches {text:?}{with_uuid}");
                }
                for info in candidates {
                    match Context::open(info.id, config) {
                        Ok(context) => return Self::new(context, config),
                        Err(cause) => reasons += &format!("\n  {}: {cause}", info.id),
                    }
                }
            }
        }
        Err(error!(NoDevice, "cannot open a device for {:?}:{reasons}", texts.join(",")))
    }

    pub(crate) fn new(context: Arc<Context>, config: &Config) -> Result<Self> {
        let info = context.info();
        let shape = config
            .kernel_shape
            .map_or_else(|| plan::KernelShape::best_for(info), KernelShape::for_planners);
        if let Some(need) = shape.lacks(info) {
            return Err(error!(
                Config,
                "the {shape:?} kernel shape needs {need}, which {info} lacks"
            ));
        }
        let floats = if config.fast_math { FloatMode::Fast } else { FloatMode::Exact };
        let mut target = Target::new(info, shape, floats);
        if let Some(form) = config.product_form.map(ProductForm::for_planners) {
            if let Some(need) = form.lacks(info) {
                return Err(error!(
                    Config,
                    "the {form:?} product form needs {need}, which {info} lacks"
                ));
            }
            target = target.forcing(form);
        }
        if let Some(limit) = config.pool_limit {
            context.pool.set_limit(limit);
        }
        let compiler = Compiler::new(target, info, config);
        let tables = Arc::new(Tables::new());
        context.caches.add(tables.clone());
        let (schedules, procedures) = (Memo::default(), Memo::default());
        Ok(Self(Arc::new(Handle { context, compiler, tables, schedules, procedures })))
    }

    /// What the device is and can do.
    pub fn info(&self) -> &DeviceInfo {
        self.context().info()
    }

    /// Waits until the work of every queue has finished.
    ///
    /// # Errors
    /// If that work has faulted.
    pub fn finish(&self) -> Result<()> {
        check_not_recording("`finish`")?;
        self.context().finish()
    }

    /// Waits until every owner of [foreign memory](crate::Foreign::on_release) whose array has been dropped
    /// has been told, and every such DLPack tensor deleted.
    ///
    /// Call it before the owners shut down, as from Python's `atexit`. Hold no lock that they need, such as
    /// Python's interpreter lock.
    pub fn finish_releases(&self) {
        self.context().watcher.flush();
    }

    /// How much of the device's memory arrays are using.
    pub fn memory_usage(&self) -> MemoryUsage {
        self.context().pool.usage()
    }

    /// Gives the pool's idle memory and the tables of transforms back to the driver, for other libraries to use. This may wait
    /// for the device.
    pub fn release_idle_memory(&self) {
        self.context().release_idle();
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    /// What the planners know of it.
    pub(crate) fn target(&self) -> &Target {
        &self.planner().target
    }

    pub(crate) fn planner(&self) -> &Planner {
        &self.0.compiler.planner
    }

    pub(crate) fn schedules(&self) -> &Schedules {
        &self.0.schedules
    }

    pub(crate) fn procedures(&self) -> &Procedures {
        &self.0.procedures
    }

    /// Whether this handle has the setting `fast_math`.
    pub(crate) fn is_fast(&self) -> bool {
        self.target().floats == FloatMode::Fast
    }

    pub(crate) fn compiler(&self) -> &Compiler {
        &self.0.compiler
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.0.tables
    }
}

/// Handles are equal if they are of the same device, so that their arrays mix.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.context(), other.context())
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// A UUID as `nvidia-smi` and `vulkaninfo` print it.
pub(crate) fn uuid_text(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// Rotates the best devices, which come first, by `turn` places.
fn rotate_best(mut devices: Vec<DeviceInfo>, turn: usize) -> Vec<DeviceInfo> {
    let class = |info: &DeviceInfo| (info.kind, info.id.platform);
    if let Some(best) = devices.chunk_by_mut(|a, b| class(a) == class(b)).next() {
        best.rotate_left(turn % best.len());
    }
    devices
}

/// Adds the devices that exist to an error about choosing one.
pub(crate) fn list_devices(mut error: Error) -> Error {
    if let Error::Config { message } | Error::NoDevice { message } = &mut error {
        let devices = devices();
        *message +=
            if devices.is_empty() { "\nThere are no devices." } else { "\nThe devices are:" };
        for info in devices {
            let _ = write!(message, "\n  {info}");
        }
    }
    error
}

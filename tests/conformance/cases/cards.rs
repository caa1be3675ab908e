//! The kernels that NVIDIA's different cards get. The stand-in driver plays each card, and runs nothing.

use super::prelude::*;
use crate::harness::machine::{Machine, NVRTC_12_8};
use crate::harness::process::run;
use cluda::{Config, KernelShape};
use cluda_cuda::Nvrtc;
use cluda_hal::BuildOptions;
use std::path::PathBuf;
use std::{env, fs};

cases! {
    Device: [
        only_a_card_that_is_fast_at_f64_multiplies_with_it,
        a_geforce_does_not_pad_thin_or_small_f64_products,
        pascal_shuffles_in_hardware,
    ],
    Device(Full): [large_row_kernels_do_not_spill],
}

/// A product name and a compute capability.
#[derive(Clone, Copy, Debug)]
pub struct Card(&'static str, &'static str);

pub const H100: Card = Card("NVIDIA H100 80GB HBM3", "90");
const H20: Card = Card("NVIDIA H20", "90");
const A100: Card = Card("NVIDIA A100-SXM4-80GB", "80");
const GEFORCE: Card = Card("NVIDIA GeForce RTX 4090", "89");
const PASCAL: Card = Card("NVIDIA GeForce GTX 1080", "61");

/// The variable in which a card's process finds the `CLUDA_NVRTC` of the suite.
const REAL_NVRTC: &str = "CLUDA_TEST_NVRTC";

/// Runs a case again in a process for each card. There, it runs `body` with that card and what is paired with it.
pub fn on_each_card<T>(
    device: &Device,
    case: &str,
    cards: &[(Card, T)],
    body: impl FnOnce(&Device, &T) -> Outcome,
) -> Outcome {
    const DONE: &str = "the case has run";
    if env::var_os("STAND_IN_GPUS").is_some() {
        let own = cards.iter().find(|(Card(name, _), _)| *name == device.info().name);
        body(device, &own.ok_or("one of the cards")?.1)?;
        print!("{DONE}");
        return Ok(());
    }
    for &(Card(name, capability), _) in cards {
        let machine = Machine::new("12080", capability);
        let mut child = machine.running(device, case)?;
        child.envs(env::var_os("CLUDA_NVRTC").map(|path| (REAL_NVRTC, path)));
        child.env("STAND_IN_NAME", name).env("STAND_IN_LOADS", "1");
        let said = run(child.env("CLUDA_NVRTC", machine.install("nvrtc", NVRTC_12_8)));
        assert!(said.succeeded && said.out == DONE, "{name}: {}{}", said.out, said.err);
    }
    Ok(())
}

fn unwritten<T: Number>(device: &Device, shape: [usize; 2]) -> cluda::Result<Array<T>> {
    // SAFETY: the stand-in runs no kernel that could read it.
    unsafe { Array::uninit(device, shape) }
}

/// The source of each kernel that some work generates, with its file's name. One that the process has loaded already
/// is not generated again.
fn sources_of<R>(
    shape: Option<KernelShape>,
    work: impl FnOnce(&Device) -> cluda::Result<R>,
) -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let (folder, mut config) = (tempfile::tempdir()?, Config::default());
    (config.kernel_shape, config.dump_dir) = (shape, Some(folder.path().into()));
    work(&Device::with_config(&config)?)?;
    let mut sources = Vec::new();
    for entry in fs::read_dir(&folder)? {
        let entry = entry?;
        sources
            .push((entry.file_name().to_string_lossy().into(), fs::read_to_string(entry.path())?));
    }
    assert!(!sources.is_empty(), "no kernel was generated");
    Ok(sources)
}

/// The number that a kernel defines a macro as.
fn defined(source: &str, name: &str) -> usize {
    let start = format!("#define {name} ");
    let value = source.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok());
    value.unwrap_or_else(|| panic!("the kernel does not define {name}"))
}

fn only_a_card_that_is_fast_at_f64_multiplies_with_it(device: &Device) -> Outcome {
    fn form<T: Number>(device: &Device) -> cluda::Result<String> {
        let a = unwritten::<T>(device, [4096; 2])?;
        let (_, work) = work_of(|| a.matmul(a.t()).eval())?;
        Ok(work.launches.concat().replace("product_", ""))
    }
    let cards = [
        (H100, ["wgmma", "mma", "mma"]),
        (H20, ["wgmma", "registers", "registers"]),
        (A100, ["mma", "registers", "mma"]),
        (GEFORCE, ["mma", "registers", "registers"]),
        (PASCAL, ["registers"; 3]),
    ];
    let case = "cards::only_a_card_that_is_fast_at_f64_multiplies_with_it";
    on_each_card(device, case, &cards, |card, expected| {
        let forms = [form::<cluda::f16>(card)?, form::<f32>(card)?, form::<f64>(card)?];
        assert_eq!(&forms, expected);
        Ok(())
    })
}

fn a_geforce_does_not_pad_thin_or_small_f64_products(device: &Device) -> Outcome {
    fn has_tiles<T: Number>(
        card: &Device,
        [batch, rows, columns, depth]: [usize; 4],
    ) -> cluda::Result<bool> {
        let a = unwritten::<T>(card, [batch * rows, depth])?;
        let b = unwritten::<T>(card, [batch * depth, columns])?;
        let (a, b) = (a.reshape([batch, rows, depth])?, b.reshape([batch, depth, columns])?);
        let (_, work) = work_of(|| a.matmul(b).eval())?;
        Ok(work.launches.iter().any(|kernel| kernel.starts_with("product")))
    }
    let case = "cards::a_geforce_does_not_pad_thin_or_small_f64_products";
    on_each_card(device, case, &[(GEFORCE, false), (H20, false), (H100, true)], |card, &pads| {
        for size in [[1, 1 << 16, 3, 64], [1, 4, 1 << 16, 256], [4096, 8, 8, 16]] {
            assert_eq!(has_tiles::<f64>(card, size)?, pads, "{size:?}");
            assert!(has_tiles::<f32>(card, size)?, "{size:?}");
        }
        assert!(has_tiles::<f64>(card, [1, 1 << 16, 16, 64])?);
        Ok(())
    })
}

fn pascal_shuffles_in_hardware(device: &Device) -> Outcome {
    // On a later card, the portable shape stands for a GPU that has no subgroups.
    let cards = [(PASCAL, (None, 1)), (H100, (Some(KernelShape::Portable), 0))];
    on_each_card(device, "cards::pascal_shuffles_in_hardware", &cards, |_, &(shape, uses_ptx)| {
        let sources = sources_of(shape, |card| unwritten::<f32>(card, [1, 1 << 20])?.cumsum(1))?;
        assert!(sources.len() > 1, "a scan whose tiles cannot wait for each other has passes");
        for (name, source) in sources {
            assert_eq!(defined(&source, "CLUDA_PTX_SUBGROUPS"), uses_ptx, "{name}");
        }
        Ok(())
    })
}

/// The card's process plans with the stand-in NVRTC, and then compiles with the real one.
fn large_row_kernels_do_not_spill(device: &Device) -> Outcome {
    let path = env::var_os(REAL_NVRTC).or_else(|| env::var_os("CLUDA_NVRTC")).map(PathBuf::from);
    // Each version allocates registers in its own way. This is the one in scripts/requirements.txt.
    let nvrtc = path.and_then(|path| Nvrtc::load(Some(&path)).ok());
    let nvrtc =
        nvrtc.filter(|nvrtc| nvrtc.version() == (13, 0)).ok_or(Skip("this needs NVRTC 13.0"))?;
    on_each_card(device, "cards::large_row_kernels_do_not_spill", &[(H100, ())], |_, ()| {
        let sources = sources_of(None, |card| {
            for row_len in [3001, 6000] {
                unwritten::<f64>(card, [1000, row_len])?.softmax(1).eval()?;
            }
            let mut short_rows = unwritten::<f32>(card, [100_000, 20])?;
            short_rows.sorted(1)?;
            short_rows.median_axis(1)?;
            short_rows.top_k(1, 3)?;
            short_rows.sort(1)?;
            unwritten::<f32>(card, [1000, 1000])?.top_k(1, 50)
        })?;
        let mut options = BuildOptions::default();
        let for_ptxas = ["--warn-on-spills", "--warning-as-error"];
        options.flags.extend(for_ptxas.map(|flag| format!("--ptxas-options={flag}")));
        let is_bounded = |(_, source): &&(_, String)| source.contains("KERNEL CLUDA_LAUNCH_BOUNDS");
        // A sort has the same kernel in place.
        assert_eq!(sources.iter().filter(is_bounded).count(), 6);
        for (name, source) in sources.iter().filter(is_bounded) {
            nvrtc.compile(source, &options, 90).map_err(|log| format!("{name}: {log}"))?;
        }
        Ok(())
    })
}

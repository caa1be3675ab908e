//! Finds and reads `cluda.toml`.

use super::{Config, variable};
use crate::Result;
use crate::error::{ensure, error};
use crate::files::read_at_most;
use std::path::Path;

const NAME: &str = "cluda.toml";
const MAX_BYTES: u64 = 64 << 10;

/// The file that `CLUDA_CONFIG` names, or else the working directory's, if it has one.
pub(super) fn discover() -> Result<Config> {
    if let Some(path) = variable("CLUDA_CONFIG") {
        return read(&path);
    }
    if !Path::new(NAME).exists() {
        return Ok(Config::default());
    }
    // Changing into someone else's folder must not load their code, or write where they choose.
    let config = read(Path::new(NAME))?;
    let paths = [
        ("cache_dir", &config.cache_dir),
        ("dump_dir", &config.dump_dir),
        ("nvrtc", &config.nvrtc),
    ];
    for (key, path) in paths {
        ensure!(
            path.is_none(),
            Config,
            "a {NAME} in the working directory may not set `{key}`: set CLUDA_{} instead, or name \
             the file in CLUDA_CONFIG",
            key.to_uppercase()
        );
    }
    Ok(config)
}

fn read(path: &Path) -> Result<Config> {
    let failed =
        |cause: String| error!(Config, "cannot use {}: {}", path.display(), cause.trim_end());
    let bytes = read_at_most(path, MAX_BYTES).map_err(|cause| failed(cause.to_string()))?;
    let mut config = decode(&bytes).and_then(|text| parse(&text)).map_err(failed)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    for path in
        [&mut config.cache_dir, &mut config.dump_dir, &mut config.nvrtc].into_iter().flatten()
    {
        *path = folder.join(&*path);
    }
    Ok(config)
}

/// Reads UTF-8, or the UTF-16 that Windows tools write with a byte-order mark.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.into()).ok(),
    };
    text.ok_or_else(|| "it is not UTF-8 text".into())
}

fn parse(text: &str) -> Result<Config, String> {
    let written: toml::Table = text.parse().map_err(|cause| format!("{cause}"))?;
    let mut table = toml::Table::new();
    for (key, value) in written {
        if table.insert(key.to_lowercase(), value).is_some() {
            return Err(format!("`{}` is set twice", key.to_lowercase()));
        }
    }
    table.try_into().map_err(|cause| format!("{cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KernelShape;

    const TEXT: &str =
        "Device = \"OpenCL:GPU\"\r\nPOOL_LIMIT = \"4 gib\"\r\nkernel_shape = \"Portable\"\r\n";

    #[test]
    fn any_encoding_line_ending_and_letter_case_is_read() {
        let marked = format!("\u{feff}{TEXT}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let files: [Vec<u8>; 4] =
            [TEXT.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in files {
            let config = parse(&decode(&bytes).unwrap()).unwrap();
            assert_eq!(config.device, ["OpenCL:GPU"]);
            assert_eq!(config.pool_limit, Some(4 << 30));
            assert_eq!(config.kernel_shape, Some(KernelShape::Portable));
        }
    }

    #[test]
    fn a_written_config_reads_back() {
        let config = parse(TEXT).unwrap();
        assert_eq!(parse(&toml::to_string(&config).unwrap()).unwrap(), config);
    }

    #[test]
    fn errors_name_the_cause() {
        let nested = format!("device = {}{}", "[".repeat(10_000), "]".repeat(10_000));
        for (text, cause) in [
            ("devcie = 'cuda'", "unknown field `devcie`"),
            ("device = 3", "must be a selector"),
            ("device = cuda", "line 1"),
            ("device = 'cuda'\nDEVICE = 'opencl'", "`device` is set twice"),
            ("pool_limit = 'lots'", "not \"lots\""),
            ("pool_limit = -1", "must be a number of bytes"),
            ("kernel_shape = 'tpu'", "use gpu, portable or cpu"),
            (&nested, "recurs"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
